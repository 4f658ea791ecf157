"""Ground-state observables over parameter grids: tasks, measurements and stores."""

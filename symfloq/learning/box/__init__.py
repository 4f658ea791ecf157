"""One recurrent network for a whole box of parameter values."""

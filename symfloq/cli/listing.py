"""`symfloq models`."""


def list_models() -> None:
    """List the built-in models."""
    from symfloq.models import BUILT_IN_MODELS

    for name, entry in BUILT_IN_MODELS.items():
        settings = [f"{key} = {value:g}" for key, value in entry.values.items()]
        settings += [f"{key} from {axis[0]:g} to {axis[1]:g}" for key, axis in entry.grid.items()]
        if isinstance(entry.sites, tuple):
            settings.append(f"{'x'.join(map(str, entry.sites))} unit cells")
        elif entry.sites:
            settings.append(f"{entry.sites} sites")
        settings += [f"boson_levels = {entry.boson_levels}"] if entry.boson_levels else []
        print(f"{name}: {entry.description}\n    {entry.build()}\n    {', '.join(settings)}\n")

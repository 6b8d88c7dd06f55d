"""Notices GPUs that a site has given a name of its own, so that they do not pass for none."""

# Found in the name of a resource that has to do with GPUs. Both Python and Arrow read it.
GPU_LIKE = r"(?i)gpu|cuda|nvidia|tesla|accelerators|(?:^|[_.])(?:[avph]100|h200|l40s?|mi[23][05]0x?)(?:$|_)"


def unknown_gpus(setting: str) -> str:
    return (
        "a resource looks like GPUs under another name, so the number of GPUs is unknown. If it is a "
        f"GPU, name it in {setting} or under [resources] in corehours.toml"
    )

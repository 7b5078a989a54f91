from collections.abc import Mapping, Sequence

def compile(
    sources: Sequence[tuple[bytes, bytes | None]],
    output: bytes,
    derive_guards: bool,
    options: Mapping[str, Sequence[bytes]],
    /,
) -> tuple[bool, bytes]: ...

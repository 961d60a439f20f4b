"""The entry point of `nnspec` and `python -m nnspec`."""

import gc


def run() -> None:
    # Searching freshly imported modules for garbage, as they load and again at exit, is a sixth of a short run.
    gc.set_threshold(200_000)
    from nnspec.cli import main

    try:
        main(prog_name="nnspec")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()

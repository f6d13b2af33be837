import sys

from napari_colon.cli import main

if __name__ == "__main__":
    sys.exit(main())

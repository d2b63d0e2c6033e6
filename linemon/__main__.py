"""`python -m linemon`."""

from linemon.cli import main

if __name__ == "__main__":
    main()

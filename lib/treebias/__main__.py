"""`python -m treebias`."""

from treebias.cli import main

if __name__ == "__main__":
    main()

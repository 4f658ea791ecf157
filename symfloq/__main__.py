"""`python -m symfloq` is the command line."""

from symfloq.cli import main

main()

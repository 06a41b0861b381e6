"""`python -m foretaste` is the `foretaste` command."""

import sys

from foretaste.cli import main

sys.exit(main())

"""`python -m tilepool` is the `tilepool` command."""

import sys

from ._command.main import main

sys.exit(main())

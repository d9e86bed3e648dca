"""`python -m pinfold` is the `pinfold` command."""

import os
import sys

from ._binary import find_binary

os.execv(find_binary(), ["pinfold", *sys.argv[1:]])

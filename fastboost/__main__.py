import sys

from fastboost.cli import main

sys.exit(main())

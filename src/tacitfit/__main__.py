import sys

from tacitfit._cli import main

sys.exit(main())

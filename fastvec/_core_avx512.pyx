# The same source, which setup.py compiles with the flags of this level.
include "_core.pyx"

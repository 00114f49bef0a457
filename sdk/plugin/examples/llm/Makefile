# make, make check, make install, make clean.
PLUGIN := llm
include opdock.mk

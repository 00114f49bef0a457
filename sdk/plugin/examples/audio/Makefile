# make, make check, make install, make clean.
PLUGIN := audio
include opdock.mk

# make, make check, make install, make clean.
PLUGIN := toy_device
include opdock.mk

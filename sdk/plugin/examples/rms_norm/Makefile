# make, make check, make install, make clean.
PLUGIN := rms_norm
include opdock.mk

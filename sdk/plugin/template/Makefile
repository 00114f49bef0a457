# make, make check, make install, make clean. For another library, add a line such as LDLIBS += -lz.
PLUGIN := my_plugin
include opdock.mk

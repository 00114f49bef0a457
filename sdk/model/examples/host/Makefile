# make, make clean.
include opdock.mk

host: host.c
	$(CC) -I $(OPDOCK)/include $(CPPFLAGS) $(CFLAGS) $< -L $(OPDOCK)/lib \
	  -Xlinker -rpath -Xlinker $(OPDOCK)/lib $(LDFLAGS) -lopdock -o $@

clean:
	rm -f host

.PHONY: clean

# By this name the command and a second copy find the library in a process, even if its file is gone.
$(LIBRARY): private override LDFLAGS += -Wl,-soname,libstraddle.so
$(LIBRARY): agent/cli/attach.mk

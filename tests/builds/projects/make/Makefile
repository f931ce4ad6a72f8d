CXX := $(shell pkg-config --variable=cxx pbricks)
CXXFLAGS := -O2 $(shell pkg-config --cflags pbricks)
LDLIBS := $(shell pkg-config --libs pbricks)

app: main.o kernels.o
	$(CXX) $^ $(LDLIBS) -o $@

# Needs kernelmark, nanobind and pybind11 in the Python named here.
PYTHON ?= python3

ask = $(shell $(PYTHON) -c "import $(1); print($(1).$(2))")
NANOBIND := $(call ask,nanobind,include_dir())/..
BUILD = $(CXX) -std=c++17 -O3 -DNDEBUG -shared -fPIC -o $@ $< \
  -I"$(call ask,kernelmark,include_folder())" -I"$(call ask,sysconfig,get_path('include'))"

all: with_nanobind.so with_pybind11.so libplain.so

with_nanobind.so: with_nanobind.cpp total.h
	$(BUILD) -fvisibility=hidden -fno-strict-aliasing "$(NANOBIND)/src/nb_combined.cpp" \
	  -I"$(NANOBIND)/include" -I"$(NANOBIND)/ext/robin_map/include"

with_pybind11.so: with_pybind11.cpp total.h
	$(BUILD) -fvisibility=hidden -I"$(call ask,pybind11,get_include())"

libplain.so: plain.cpp total.h
	$(BUILD)

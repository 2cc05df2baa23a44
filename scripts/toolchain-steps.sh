# What the scripts in toolchains.d share. They source it in the repository's root, after
# `make install`.

base=$(realpath "${VENV:-.venv}")
export PATH="$base/bin:$PATH" KERNELMARK_WERROR=ON KERNELMARK_CUDA=OFF

source scripts/apt-install.sh

# Builds the package into FOLDER/site, and makes FOLDER/bin/python use it. That Python borrows the
# libraries of the usual environment, but not its editable install, which would hide this build.
build_package_in() {
  local folder=$1 libraries='import sysconfig; print(sysconfig.get_path("purelib"))'
  "$base/bin/python" -m venv --without-pip "$folder"
  printf '%s\n' "$PWD/$folder/site" "$("$base/bin/python" -c "$libraries")" \
    >"$("$folder/bin/python" -c "$libraries")/borrowed.pth"
  "$base/bin/python" -m pip install --quiet --no-build-isolation --no-deps --upgrade \
    --config-settings=build-dir="$folder/cmake" --target "$folder/site" .
}

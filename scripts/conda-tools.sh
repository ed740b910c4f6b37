# Sourced. Installs NVIDIA's header and binding, gpustat and the linters from conda-forge, once, and sets `tools`.

# Takes a folder, a file in it that shows that the work is done, and the packages.
conda_install() {
  [ -e "$1/$2" ] || micromamba create --yes --quiet --prefix "$1" --channel conda-forge python=3.12 "${@:3}"
}

tools="$PWD/.build/tools"
conda_install "$tools" bin/actionlint cuda-nvml-dev nvidia-ml-py gpustat clang-format ruff mypy actionlint shellcheck

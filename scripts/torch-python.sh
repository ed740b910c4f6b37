# Sourced. Installs PyTorch from conda-forge, once, unless WATCHGPU_PYTHON names a Python that has these packages.

if [ -z "${WATCHGPU_PYTHON:-}" ]; then
  source scripts/conda-tools.sh
  conda_install "$PWD/.build/torch" lib/python3.12/site-packages/peft \
    pytorch-cpu=2.13.0 torchvision=0.28.0 timm=1.0.27 transformers=5.17.0 \
    accelerate=1.13.0 lightning=2.6.6 rich=15.0.0 fastai=2.8.7 peft=0.18.1
  export WATCHGPU_PYTHON="$PWD/.build/torch/bin/python"
fi

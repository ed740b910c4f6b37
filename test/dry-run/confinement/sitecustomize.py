import watchgpu_confine

watchgpu_confine.install()

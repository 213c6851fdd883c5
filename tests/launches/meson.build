executable('plant_bounds', 'plant_bounds.c', dependencies: [plant_dep, manifests_dep])

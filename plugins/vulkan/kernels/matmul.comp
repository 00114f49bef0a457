#version 450
// Products of matrices.
#include "common.glsl"
#include "matrices.glsl"
#include "product.glsl"

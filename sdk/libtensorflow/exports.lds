/* Programs linked to TensorFlow's own library ask for this version. */
VERS_1.0 {
  global: TF_*; TFE_*;
  local: *;
};

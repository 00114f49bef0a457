{
  global: od_*;
  local: *;
};

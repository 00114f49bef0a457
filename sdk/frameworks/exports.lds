{
  global: od_bridge_*; RegisterCustomOps;
  local: *;
};

{
  global: od_plugin_entry;
  local: *;
};

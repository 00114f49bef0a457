"""Builds an opdock plugin."""

def opdock_plugin(name, deps = [], linkopts = [], **attributes):
    """Builds NAME.so, which exports the entry point alone and links to nothing of opdock's.

    Args:
      name: the target is `NAME.so`.
      deps: libraries. One that holds OD_OP or OD_KERNEL rows needs `alwayslink = True`.
      linkopts: more options for the linker.
      **attributes: as for cc_binary.
    """
    exports = str(Label("//sdk/plugin:plugin.lds"))
    native.cc_binary(
        name = name + ".so",
        linkshared = True,
        linkopts = linkopts + [
            "-Wl,--version-script=$(location %s)" % exports,
            "-Wl,--as-needed",
            "-Wl,-z,defs",
        ],
        deps = deps + [exports, str(Label("//include:plugin"))],
        **attributes
    )

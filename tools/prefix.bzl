"""Lays files out as they are installed."""

def _install_tree_impl(ctx):
    outputs = []
    for target, folder in ctx.attr.folders.items():
        for source in target.files.to_list():
            # A library comes both with and without position-independent code.
            name = source.basename.replace(".pic.a", ".a")
            path = "%s/%s/%s" % (ctx.label.name, folder, name)
            if any([earlier.short_path == path for earlier in outputs]):
                continue
            output = ctx.actions.declare_file(path)
            ctx.actions.run(
                executable = "cp",
                arguments = ["-L", source.path, output.path],
                inputs = [source],
                outputs = [output],
                mnemonic = "Install",
                use_default_shell_env = True,
            )
            outputs.append(output)
    return [DefaultInfo(files = depset(outputs), runfiles = ctx.runfiles(files = outputs))]

install_tree = rule(
    implementation = _install_tree_impl,
    doc = "Copies files into a folder named after the target. They are copies, not links, " +
          "because the library looks for plugins beside its real file.",
    attrs = {
        "folders": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "For each target, the folder that its files go to.",
        ),
    },
)

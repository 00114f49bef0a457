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
            for alias in [name[:-len(".1")]] if name.endswith(".so.1") else ctx.attr.aliases.get(name, []):
                link = ctx.actions.declare_file(alias, sibling = output)
                ctx.actions.symlink(output = link, target_file = output)
                outputs.append(link)
    listing = ctx.actions.declare_file(ctx.label.name + ".files")
    start = len(ctx.label.name) + 1
    ctx.actions.write(listing, "".join([output.short_path[start:] + "\n" for output in outputs]))
    return [DefaultInfo(files = depset(outputs + [listing]), runfiles = ctx.runfiles(files = outputs))]

install_tree = rule(
    implementation = _install_tree_impl,
    doc = "Copies files into a folder named after the target, and lists them in NAME.files. " +
          "They are copies, not links, because the library looks for plugins beside its real file.",
    attrs = {
        "aliases": attr.string_list_dict(
            doc = "For a file's name, those of the links to it that go beside it.",
        ),
        "folders": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "For each target, the folder that its files go to.",
        ),
    },
)

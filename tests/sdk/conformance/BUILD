load("//tools:rules.bzl", "C_FLAGS")
load(":faults.bzl", "FAULTS", "SOUND")

VARIANTS = [
    (source, fault)
    for table in (FAULTS, SOUND)
    for source in table
    for fault in table[source]
]

# They are linked as by a plain `cc`, so that one can export too much, and are never sanitized, so
# that it is the runner that catches them.
[
    cc_binary(
        name = "%s-%s.so" % (source, fault),
        testonly = True,
        srcs = [
            source + (".cc" if source == "throwing" else ".c"),
            "fault.h",
        ],
        copts = (["-fvisibility=hidden"] if source == "throwing" else C_FLAGS) + [
            "-O2" if source in ("habits", "numerics") else "-O1",
            "-fno-sanitize=all",
            "-DFAULT=\\\"%s\\\"" % fault,
            "-DFAULT_" + fault,
        ],
        linkopts = [
            "-lm",
            "-pthread",
        ],
        linkshared = True,
        deps = ["//sdk/plugin:opdock_sdk"],
    )
    for source, fault in VARIANTS
]

[
    sh_test(
        name = name,
        size = "medium",
        timeout = "long",
        srcs = [name + ".py"],
        data = ["%s-%s.so" % variant for variant in VARIANTS] + [
            "checking.py",
            "faults.bzl",
            "//:docs",
            "//:prefix",
            "//sdk/conformance:generators",
        ],
        env = {"PYTHONPATH": package_name()},
        tags = ["slow-under-sanitizer"],
    )
    for name in ("check_test", "faults_test", "verdicts_test")
]

filegroup(
    name = "plugins",
    testonly = True,
    srcs = ["%s-%s.so" % variant for variant in VARIANTS],
    visibility = ["//tests/sdk/isolate:__pkg__"],
)

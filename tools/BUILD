package(default_visibility = ["//visibility:public"])

exports_files(["exports.lds"])

constraint_setting(name = "never")

# No platform has this, so a target that requires it is skipped.
constraint_value(
    name = "incompatible",
    constraint_setting = ":never",
)

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
)

config_setting(
    name = "address_sanitizer",
    define_values = {"sanitizer": "address"},
)

config_setting(
    name = "thread_sanitizer",
    define_values = {"sanitizer": "thread"},
)

using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [
    (name = "gateway", worker = (
      modules = [(name = "gateway.js", esModule = embed "gateway.js")],
      compatibilityDate = "2026-10-01",
      bindings = [
        (name = "LOADER", workerLoader = ()),
        (name = "PLUGIN", fromEnvironment = "PLUGIN"),
        (name = "UPSTREAM", fromEnvironment = "UPSTREAM"),
      ],
    )),
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
  ],
  sockets = [(name = "http", http = (), service = "gateway")],
);

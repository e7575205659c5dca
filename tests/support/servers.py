"""Real servers on the loopback."""

import socket

NGINX_CONFIG = """
daemon {daemon};
worker_processes 2;
pid {folder}/nginx.pid;
error_log {folder}/error.log;
events {{}}
http {{
    access_log off;
    {temporary_paths}
    server {{
        listen 127.0.0.1:{port} reuseport;
        location / {{ return 200 "hello"; }}
    }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def nginx_command(folder, port, daemon="on"):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = " ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    config = folder / "nginx.conf"
    config.write_text(
        NGINX_CONFIG.format(folder=folder, port=port, temporary_paths=paths, daemon=daemon)
    )
    return ["nginx", "-e", folder / "error.log", "-c", config]


def redis_command(folder, port):
    return ["redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", folder]

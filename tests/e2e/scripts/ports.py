"""Says what sockets look like from inside a job. Each mode prints one JSON value."""

import json
import os
import socket
import sys


def family_of(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def listen(host, port):
    """As naive code does it: without SO_REUSEADDR."""
    server = socket.socket(family_of(host))
    server.bind((host, port))
    server.listen()
    return server


def greeting(host, port):
    """What the server at that address says, and the port at which we seem to have found it."""
    with socket.socket(family_of(host)) as client:
        try:
            client.connect((host, port))
        except ConnectionRefusedError:
            return "refused"
        return [client.recv(64).decode(), client.getpeername()[1]]


def talk(port, bound, *hosts):
    """Listen and connect to ourselves, and give the port of each end that should show it."""
    seen = {}
    with listen(bound, port) as server:
        for host in hosts:
            with socket.socket(family_of(host)) as client:
                client.connect((host, port))
                with server.accept()[0] as accepted:
                    names = server.getsockname(), accepted.getsockname(), client.getpeername()
                    seen[host] = sorted({name[1] for name in names})
    return seen


def serve(port, word):
    with listen("::", port) as server:
        print('"listening"', flush=True)
        while True:
            with server.accept()[0] as client:
                client.sendall(word.encode())


def greet(port, *hosts):
    return {host: greeting(host, port) for host in hosts}


def bind_twice(port):
    with listen("127.0.0.1", port):
        try:
            listen("127.0.0.1", port).close()
        except OSError as error:
            return os.strerror(error.errno)
    return "bound"


def datagram(port):
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", port))
        print('"listening"', flush=True)
        return receiver.recv(64).decode()


if __name__ == "__main__":
    mode, port, *rest = sys.argv[1:]
    print(json.dumps(globals()[mode](int(port), *rest)))

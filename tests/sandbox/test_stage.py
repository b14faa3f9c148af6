import socket

from bot.sandbox.stage import free_port


def test_a_free_port_is_given_out_once_and_takes_a_server():
    ports = [free_port() for _ in range(300)]  # by chance alone, some would be the same
    assert len(set(ports)) == len(ports)
    socket.create_server(("127.0.0.1", ports[0])).close()

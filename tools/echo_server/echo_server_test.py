"""Tests echo_server, whose path is the first argument, on real sockets."""

import contextlib
import os
import random
import select
import signal
import socket
import subprocess
import sys
import threading
import time
import unittest

SERVER = sys.argv.pop(1)
PATIENCE = 60  # Seconds. Only a failing test waits this long.


class EchoServerTest(unittest.TestCase):
    def start(self, *flags: str) -> None:
        self.server = subprocess.Popen(
            [SERVER, f"--run_for={PATIENCE}s", *flags],
            stdout=subprocess.PIPE, text=True)
        self.addCleanup(self.server.communicate)
        self.addCleanup(self.server.kill)
        self.port = int(self.next_line().rpartition(":")[2])

    def next_line(self) -> str:
        assert self.server.stdout is not None
        return self.server.stdout.readline()

    def connect(self) -> socket.socket:
        client = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        self.addCleanup(client.close)
        return client

    def test_closes_every_silent_client_and_none_early(self) -> None:
        self.start("--limit=200ms", "--tick=20ms")
        began = time.monotonic()
        for client in [self.connect() for _ in range(50)]:
            self.assertEqual(client.recv(1), b"")
            self.assertGreaterEqual(time.monotonic() - began, 0.2)
            self.assertIn("was silent", self.next_line())

    def test_counts_the_silence_from_the_last_echo(self) -> None:
        self.start("--limit=300ms", "--tick=20ms")
        active = time.monotonic()
        client = self.connect()
        # If this process stalls, the server is right to close it sooner.
        for _ in range(20):
            sent = time.monotonic()
            try:
                client.sendall(b"x")
                if not client.recv(1):
                    break
            except ConnectionError:
                break
            active = sent
            time.sleep(0.03)
        self.assertIn("was silent", self.next_line())
        self.assertGreaterEqual(time.monotonic() - active, 0.3)

    def test_pings_a_client_that_hears_nothing_again_and_again(self) -> None:
        self.start("--limit=10m", "--ping=50ms", "--tick=10ms")
        client = self.connect()
        sent = time.monotonic()
        client.sendall(b"hello\n")
        with client.makefile("rb") as lines:
            while (line := lines.readline()) == b"ping\n":
                pass
            self.assertEqual(line, b"hello\n")
            for pings in range(1, 4):
                self.assertEqual(lines.readline(), b"ping\n")
                self.assertGreaterEqual(time.monotonic() - sent, pings * 0.05)

    def test_a_ping_does_not_keep_a_silent_client(self) -> None:
        self.start("--limit=200ms", "--ping=20ms", "--tick=10ms")
        with self.connect().makefile("rb") as lines:
            self.assertEqual(set(lines), {b"ping\n"})
        self.assertIn("was silent", self.next_line())

    def test_loses_no_talking_client_through_a_stop(self) -> None:
        limit = 1.0
        self.start(f"--limit={limit}s", "--tick=50ms")
        began = time.monotonic()
        clients = [self.connect() for _ in range(600)]
        silent = self.connect()
        silent.sendall(b"x")
        silent.recv(1)  # All have been accepted.
        time.sleep(0.1)  # Lets a tick start their silence.
        self.server.send_signal(signal.SIGSTOP)
        os.waitpid(self.server.pid, os.WUNTRACED)
        if time.monotonic() - began >= 0.7 * limit:
            self.skipTest("the clients themselves were held up")
        time.sleep(limit + 0.2)
        for client in clients:
            client.sendall(b"x")  # This waits behind the timerfd, which was ready first.
        self.server.send_signal(signal.SIGCONT)
        echoes = 0
        for client in clients:
            with contextlib.suppress(ConnectionError):
                echoes += len(client.recv(1))
        self.assertEqual(echoes, 600)
        self.assertEqual(silent.recv(1), b"")

    def test_serves_all_waiting_input_before_a_timer(self) -> None:
        began = time.monotonic()
        self.start("--limit=1h", "--tick=1h", "--run_for=2s")
        clients = [self.connect() for _ in range(600)]
        clients[-1].sendall(b"x")
        clients[-1].recv(1)  # All have been accepted.
        self.server.send_signal(signal.SIGSTOP)
        os.waitpid(self.server.pid, os.WUNTRACED)
        if time.monotonic() - began >= 2:
            self.skipTest("the clients themselves were held up")
        time.sleep(2)
        for client in clients:
            client.sendall(b"x")  # This waits behind the timerfd, which was ready first.
        self.server.send_signal(signal.SIGCONT)
        self.assertEqual([client.recv(1) for client in clients], [b"x"] * 600)

    def test_echoes_more_than_the_socket_buffers_hold(self) -> None:
        self.start("--limit=1h")
        client = self.connect()
        data = random.Random(1).randbytes(24 << 20)

        def send() -> None:
            client.sendall(data)
            client.shutdown(socket.SHUT_WR)

        sender = threading.Thread(target=send)
        sender.start()
        sender.join(0.2)  # Lets the buffers fill before the first read.
        with client.makefile("rb") as echo:
            self.assertTrue(echo.read() == data)
        sender.join()
        self.assertIn("hung up", self.next_line())

    def test_closes_a_client_that_never_reads(self) -> None:
        self.start("--limit=200ms", "--tick=20ms")
        client = self.connect()
        with self.assertRaises(ConnectionError):
            for _ in range(256):
                client.sendall(bytes(1 << 20))
        self.assertIn("was silent", self.next_line())

    def test_a_client_beyond_the_limit_waits_its_turn(self) -> None:
        self.start("--limit=1h", "--max_clients=1")
        first, second = self.connect(), self.connect()
        second.sendall(b"2")
        for _ in range(3):
            first.sendall(b"1")
            self.assertEqual(first.recv(1), b"1")
        self.assertEqual(select.select([second], [], [], 0)[0], [])
        first.close()
        self.assertEqual(second.recv(1), b"2")

    def test_exits_cleanly_when_its_time_is_up(self) -> None:
        self.start("--run_for=50ms")
        self.assertEqual(self.server.wait(PATIENCE), 0)

    def test_names_what_is_wrong(self) -> None:
        self.start()
        for argument, cause in [("--limit=0", "limit must be positive"),
                                ("--tick=1h", "tick must be"),
                                ("--ping=-1s", "--ping and --tick: limit must"),
                                ("--max_clients=0", "--max_clients"),
                                ("stray", "unexpected argument"),
                                (f"--port={self.port}", "bind")]:
            result = subprocess.run([SERVER, argument], capture_output=True,
                                    text=True, timeout=PATIENCE)
            self.assertEqual(result.returncode, 1)
            self.assertIn(cause, result.stderr)


if __name__ == "__main__":
    unittest.main()

"""An OpenAI-compatible server on loopback, for the faults that a real one will not show on request."""

import base64
import io
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

from tests import trees


class Server(ThreadingHTTPServer):
    """`fault(number, count)` may return a status with headers for the `count`th request that shows that image."""

    request_queue_size = 256

    def __init__(self, fault=lambda *_: None, key=None, seconds=0, at_once=1000, any_name=False, wait_for=0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.fault, self.key, self.seconds, self.at_once, self.any_name = fault, key, seconds, at_once, any_name
        self.wait_for, self.full = wait_for, threading.Event()  # no answer is given before so many are waiting
        self.requests, self.running, self.most, self.lock = [], 0, 0, threading.Lock()
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, content, headers=()):
        body = json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "Content-Type": "application/json", **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.reply(200, {"data": [{"id": "lab/vlm"}]})

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self.reply(404, {"detail": "Not Found"})
        if server.key and self.headers["Authorization"] != f"Bearer {server.key}":
            return self.reply(401, {"error": {"message": f"Incorrect key: {self.headers['Authorization']}"}})
        if body["model"] != "lab/vlm" and not server.any_name:
            return self.reply(404, {"error": {"message": f"The model `{body['model']}` does not exist."}})
        urls = [part["image_url"]["url"] for part in body["messages"][0]["content"] if "image_url" in part]
        images = [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]
        number = trees.number_of(images[-1].crop((20, 20, 30, 30))) if body["max_tokens"] > 1 else None
        with server.lock:
            server.requests.append({"number": number, "time": time.monotonic(), "images": images, **body})
            fault = server.fault(number, sum(each["number"] == number for each in server.requests))
            fault = fault or ((429, {}) if server.running >= server.at_once else None)
            server.running += not fault
            server.most = max(server.most, server.running)
        if fault:
            return self.reply(fault[0], {"error": {"message": "trouble"}}, fault[1]) if fault[0] else None
        if server.most >= server.wait_for:
            server.full.set()
        if number is not None and not server.full.wait(30):
            server.full.set()
        time.sleep(server.seconds)
        with server.lock:
            server.running -= 1
        message = {"content": f"<think>Hm.</think> image {number} outlined in red"}
        return self.reply(200, {"choices": [{"message": message, "finish_reason": "stop"}]})

"""Serves all-MiniLM-L6-v2 as OpenAI's embeddings API does, and prints its URL."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
PADDING = 0

tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.truncation = None
encode = tokenizer.compile().encode
session = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))


def embed(text):
    tokens = numpy.array([[int(token) for token in encode(text).ids if token != PADDING][:MAX_TOKENS]])
    inputs = {"input_ids": tokens, "attention_mask": numpy.ones_like(tokens), "token_type_ids": tokens * 0}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    return (mean / numpy.linalg.norm(mean)).tolist()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        data = [{"index": index, "embedding": embed(text)} for index, text in enumerate(request["input"])]
        body = json.dumps({"object": "list", "data": data}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
server.serve_forever()

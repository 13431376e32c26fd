"""Meets the others through env://, and takes its device from --local_rank alone."""

import argparse

import tiny

parser = argparse.ArgumentParser()
parser.add_argument("--local_rank", "--local-rank", type=int, default=0)
tiny.train(parser.parse_args().local_rank)

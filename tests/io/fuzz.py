"""Read damaged copies of good files, and print what went wrong: `python fuzz.py SEED COUNT`."""

import io
import json
import random
import re
import sys
import time
import traceback
import warnings

import psutil

import foretaste as ft
from foretaste.io.exports import read_export
from foretaste.io.reading import read_listed, read_pairs

ROWS = [(n // 4, n * 7 % 9, 1 + n % 5, f"2024-01-{1 + n:02}") for n in range(24)]
SAMPLES = [
    "user,item,rating,date\n" + "".join("{},{},{},{}\n".format(*row) for row in ROWS),
    "".join("u{}::{}::{}::170665920{}\n".format(*row[:3], row[2]) for row in ROWS),
    "# user item rating\n" + "".join("{} {} {}\n".format(*row) for row in ROWS),
    'Title\n\n"user";"item";"rating";"time"\n"a";"b;c";"3,5";"31/01/2024 9:00 PM EST"\n',
    ",rating,rating,rating\nitem,a,b,c\nuser,,,\n1,5,,1\n2,,4,3\n3,1,2,\n4,3,3,5\n5,2,1,4\n",
    "1:\n7,3,2005-01-02\n8,5,2005-01-03\n2:\n7,4,2005-02-01\n",
    "@relation r\n@attribute user numeric\n@attribute item string\n@attribute rating real\n"
    "@data\n1,'a b',3\n",
    '"1","2","3"\n"2","2","4"\n"3","1","5"\n',
    "%%MatrixMarket matrix coordinate real general\n3 3 2\n1 1 5\n2 3 1\n",
    'id,title,genres,price,released,v\n1,Up,a|b,$5,2009-05-29,"[0.5, 1]"\n2,"Heat, The",a,$7,,\n',
    "item_id:token\ttags:token_seq\tv:float_seq\n1\ta b\t0.5 1\n2\ta\t2 3\n",
    "Date,Name,Year,Letterboxd URI,Rating\n2024-01-03,Tin,2011,x,4.5\n",
    '{"user":1,"item":"a","rating":3,"time":5}\n{"user":2,"item":"b","rating":4,"time":6}\n',
    '[{"user": 1, "item": 10, "rating": 3.5, "tags": ["a", "b"], "v": [0.5, 1.0]}]',
    '{"user": [1, 2], "item": [10, 10], "rating": [3.5, 0.5]}',
    "[[1, 10, 3.5], [2, 10, 0.5]]",
]
PIECES = [
    *",;|\t \n\r\"'#%\\:.-+=[]{}\0é０\ufeff",
    *["::", "\r\n", "NaN", "null", "true", "[]", "{}", "[[1]]", "user", "rating", "Total", "@data"],
    *["0", "-1", "1e999", "1E+30", "9" * 30, "1,000", "99/99/9999", '"\\ud800"', "", "[1.5]"],
]
SETTINGS = [
    *[{}] * 8,
    *({"layout": layout} for layout in ("users-by-items", "items-by-users", "netflix")),
    *({"separator": separator} for separator in (",", " ", "::", "é", "\\", "]")),
    *({"encoding": encoding} for encoding in ("latin-1", "utf-16", "utf-7")),
    *[{"header": True}, {"header": False}, {"missing": [0, "?"]}, {"skip_columns": 0}],
    *[{"time_format": "%d/%m/%Y %Z"}, {"time_format": "%"}],
]
READERS = [
    *[ft.read_ratings, ft.read_attributes] * 3,
    *[ft.read_events, read_pairs],
    lambda source, **options: ft.read_ratings(source, weight=3, unrated="event", **options),
    lambda source, **options: ft.read_ratings(source, values={"a": 1, 3: 2}, **options),
    lambda source, **options: ft.read_events(source, order=2, **options),
    lambda source, **options: ft.read_attributes(source, text=1, **options),
    lambda source, **_: read_listed(source),
    lambda source, **_: read_export(source),
]


def damaged(draw):
    tokens = re.findall(r"(?s)\w+|.", draw.choice(SAMPLES))
    for _ in range(draw.choice([0, 1, 1, 2, 3, 8])):
        at, length = draw.randrange(len(tokens) + 1), draw.choice([0, 1, 1, 1, 3, 20, 500])
        other = draw.randrange(len(tokens) + 1)
        piece = draw.choice([[draw.choice(PIECES)]] * 3 + [tokens[other : other + 9]])
        tokens[at : at + length] = piece * draw.choice([1] * 12 + [2, 300])
    return "".join(tokens).encode(draw.choice(["utf-8"] * 20 + ["utf-16", "latin-1"]), "replace")


def fuzz(seed, count):
    draw, failures, slowest, peak, read = random.Random(seed), {}, (0, ""), 0, 0
    ft.read_ratings(ROWS)
    before = psutil.Process().memory_info().rss
    for _ in range(count):
        content, reader = damaged(draw), draw.choice(READERS)
        options = draw.choice(SETTINGS) | draw.choice([{}, draw.choice(SETTINGS)])
        start = time.process_time()
        try:
            reader(io.BytesIO(content), **options)
            read += 1
        except ft.ForetasteError:
            pass
        except BaseException as error:  # a panic in Polars is no Exception
            own = [
                f for f in traceback.extract_tb(error.__traceback__) if "foretaste" in f.filename
            ]
            place = f"{own[-1].name}, line {own[-1].lineno}: {type(error).__name__}"
            failures[place] = f"{str(error)[:100]} {options} {content[:200]!r}"
        slowest = max(slowest, (time.process_time() - start, f"{options} {content[:200]!r}"))
        peak = max(peak, psutil.Process().memory_info().rss - before)
    return {"failures": failures, "read": read, "slowest": slowest, "peak_bytes": peak}


if __name__ == "__main__":
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", ft.ForetasteWarning)
    print(json.dumps(fuzz(int(sys.argv[1]), int(sys.argv[2])), indent=1))

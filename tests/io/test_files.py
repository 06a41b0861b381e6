"""Delimited text as people save it."""

import pytest

import foretaste as ft
from foretaste.io.reading import read_listed, read_pairs

TWO = [(1, 10, 3.5), (2, 10, 0.5)]
HEADER = "user,item,rating\n"
CLEAN = "1,10,3.5\n2,10,0.5\n"


@pytest.mark.parametrize("separator", [",", "\t", ";", "|", "::", " ", "    ", ", ", " | "])
@pytest.mark.parametrize("header", ["", HEADER])
@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_one_reader_takes_every_separator_and_line_end(saved, separator, header, mark, end):
    path = saved(mark + (header + CLEAN).replace(",", separator).replace("\n", end))
    assert ft.read_ratings(path).to_frame().rows() == TWO
    assert read_pairs(path).rows() == [(1, 10), (2, 10)]
    assert ft.read_attributes(path).table.rows() == [(10, 3.5), (10, 0.5)]


@pytest.mark.parametrize(
    "content",
    [
        "userId,movieId,rating\n" + CLEAN,
        '"User-ID";"ISBN";"Book-Rating"\n"1";"10";"3.5"\n"2";"10";"0.5"\n',
        "film,customer,stars\n10,1,3.5\n10,2,0.5\n",
        " RATING , Item ID ,User_id\n3.5,10,1\n0.5,10,2\n",
        'user,note,movie_id,title,score (0-5)\n1,"so, so\nlong",10,Up,3.5\n2,,10,Up,0.5\n',
        "user_id:token\titem_id:token\trating:float\n1\t10\t3.5\n2\t10\t0.5\n",
        "account,user,place,item,rating\nx,1,y,10,3.5\nx,2,y,10,0.5\n",
        "student,course,grade\n1,10,3.5\n2,10,0.5\n",
        ",user,item,rating\n0,1,10,3.5\n1,2,10,0.5\n",
        '"user" "item" "rating"\n"1" 1 10 3.5\n"2" 2 10 0.5\n',
        '{"reviewerID":1,"asin":10,"overall":3.5,"reviewerName":"A"}\n'
        '{"reviewerID":2,"asin":10,"overall":0.5,"style":{"size":1}}\n',
        '[{"user": 1, "item": 10, "rating": 3.5},\n {"user": 2, "item": 10, "rating": 0.5}]',
        '{"ratings": [{"user":1,"item":10,"rating":3.5},{"user":2,"item":10,"rating":0.5}]}',
        '{"user": [1, 2], "item": [10, 10], "rating": [3.5, 0.5]}',
        '{"user":{"0":1,"1":2},"item":{"0":10,"1":10},"rating":{"0":3.5,"1":0.5}}',
        "[[1, 10, 3.5], [2, 10, 0.5]]",
    ],
)
def test_columns_are_found_by_name(saved, content):
    assert ft.read_ratings(saved(content)).to_frame().rows() == TWO
    assert read_pairs(saved(content)).rows() == [(1, 10), (2, 10)]


@pytest.mark.parametrize(
    "content",
    [
        "Film ratings for the month of March\n\n" + HEADER + CLEAN,
        "Film ratings\n\n" + CLEAN,
        "Ratings,,\n,,\n" + HEADER + CLEAN,
        "Exported by,Ana\nDate,2024-01-31\nRows,2\n\n" + HEADER + CLEAN,
        "Ratings, March, all shops\n" + HEADER + CLEAN,
        'Ana\'s "best" 12" records\n' + HEADER + CLEAN,
        '"Best records\n' + HEADER + CLEAN,
        "# made by a script, version 2, today, here\n" + CLEAN,
        "sep=;\nuser;item;rating\n1;10;3.5\n2;10;0.5\n",
        "Who,What,\n" + HEADER + CLEAN,
        "\n\n" + HEADER + "\n1,10,3.5\n\n   \n2,10,0.5\n\n\n",
        HEADER + "1,10,3.5\n,,\n2,10,0.5\n,,\n,,,,\n",
        "user,item,rating,\n1,10,3.5,\n2,10,0.5,\n",
        HEADER + "1,10,3.5,\n2,10,0.5,\n",
        "1,10,3.5,\n2,10,0.5,,\n",
        ",user,item,rating\n,1,10,3.5\n,2,10,0.5\n",
        "user,item,rating,\n1,10,3.5,check this\n2,10,0.5,\n",
        "user,item,rating,time\n1,10,3.5,\n2,10,0.5,\n",
        HEADER + "1,10,3.5\n" + HEADER + "2,10,0.5",
        "user,item,rating\r\n1,10,3.5\r2,10,0.5\n",
        "user,item,rating\r\r\n1,10,3.5\r\r\n2,10,0.5\r\r\n",
        '"user", "item", "rating"\n"1", "10", "3.5"\n"2", "10", "0.5"\n',
        "   1   10  3.5  \n   2   10  0.5  \n",
        "1.0,10.0,3.5\n2.0,10.0,5e-1\n",
        "1.000000e+00 1.000000e+01 3.500000e+00\n2.000000e+00 1.000000e+01 5.000000e-01\n",
        HEADER + " 1 , 10 , ３.５ \n2,10,+.5\n",
        HEADER + '1,10,"3,5"\n2,10,"0,5"\n',
        "1 10 3,5\n2 10 0,5\n",
    ],
)
def test_an_untidy_file_reads_as_the_clean_one(read, content):
    assert read(content) == TWO


def test_decimal_commas(read, refusal):
    assert read("1;10;3,5\n1;11;4,5\n") == [(1, 10, 3.5), (1, 11, 4.5)]
    assert "decimals or thousands" in refusal("1;10;1,250\n1;11;750\n")
    assert "line 2" in refusal(HEADER + "1,10,3,5\n2,10,0,5\n")


def test_quotes_inside_values(read):
    assert read('1,12" Single,3\n2,7" Single,4\n3,Up,5\n')[1] == (2, '7" Single', 4)
    assert read('1\t"Crocodile" Dundee\t3\n2\tUp\t4\n')[0] == (1, '"Crocodile" Dundee', 3)
    assert read('1::"Crocodile" Dundee: II::3\n')[0] == (1, '"Crocodile" Dundee: II', 3)
    assert read('"1";"a\\"";"3"\n"2";"b";"4"\n')[0] == (1, 'a"', 3)
    assert read('1,"a, ""b""",3\n')[0] == (1, 'a, "b"', 3)


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        (HEADER + CLEAN + "Total,,4\n", ["line 4", "item is missing"]),
        (HEADER + CLEAN + "Total,20,4\n", ["line 4", "'Total'"]),
        (HEADER + CLEAN + "Exported by Ana\n", ["line 4", "item is missing"]),
        (HEADER + "id,id,stars\n" + CLEAN, ["line 2", "'stars'"]),
        (HEADER + "\n1,10,about 4\n2,10,1\n", ["line 3", "'about 4'", "missing="]),
        ("1,10,#DIV/0!\n2,10,1\n", ["line 1", "'#DIV/0!'"]),
        (CLEAN + "3,10,inf\n", ["line 3", "'inf'"]),
        (CLEAN + ",10,4\n", ["line 3", "user is missing"]),
        ("1, ,4\n" + CLEAN, ["line 1", "item is missing"]),
        ("1\t10\t3\n2\t10\t\t4\n3\t10\t5\n", ["line 2", "doubled separator"]),
        ("1\t10\t\t3\n2\t10\t4\n3\t10\t5\n", ["line 1", "doubled separator"]),
        ("1\t10\t3\t\n2\t10\t\t4\t\n3\t10\t5\t\n", ["line 2", "doubled separator"]),
        ("1\t10\t3\n" * 200 + "2\t\t10\t4\n", ["line 201", "doubled separator"]),
        ('user,item,rating,note\n1,10,3,"a\nb"\n2,10,x,\n', ["line 4", "'x'"]),
        (HEADER + '1,"Up,3\n2,Heat,4\n', ["line 2", "quotation mark"]),
        (HEADER + "1,10,\x1b[31m4\n", ["line 2", "\\x1b"]),
        ("1,9.78E+12,3\n2,10,4\n", ["line 1", "lost digits"]),
        ("user,item,rating,score\n1,10,3,4\n", ["'rating', 'score'", "rating="]),
        ("user,thing,rating\n1,10,3\n", ["'user', 'thing', 'rating'", "item="]),
        ("a,b,c\n1,10,3\n", ["'a', 'b', 'c'", "user="]),
        ("1,2,3,4,5\n5,4,3,2,1\n", ["5 columns", "layout="]),
        ("1,10\n2,10\n", ["no rating column"]),
        ("1:\n7,3,2005-01-02\n", ["layout=", "netflix"]),
        ("", ["is empty"]),
        ("\n \n", ["is empty"]),
        (HEADER, ["header but no rows"]),
        (HEADER + "1,10,\n", ["every row counts as not rated"]),
        ('{"user": 1}\n{"user": \n', ["line 2", "not JSON"]),
        ('// notes\n[{"user": 1}]', ["line 1", "not JSON"]),
        ("1,10,1e99\n", ["line 1", "outside the scale"]),
        (b"PAR1\x15 cut short", ["not a whole Parquet file"]),
    ],
)
def test_a_bad_file_gets_a_message_with_the_place_and_cause(refusal, content, parts):
    message = refusal(content)
    assert all(part in message for part in ["ratings.csv", *parts]), message


@pytest.mark.parametrize("reader", [read_pairs, ft.read_attributes])
def test_pairs_and_attributes_get_the_same_messages(refusal, reader):
    assert "is empty" in refusal("", reader)
    assert "header but no rows" in refusal("user,item\n", reader)
    assert "line 3" in refusal("user,item\n1,10\n,11\n", reader)
    assert "line 2: this is not UTF-8" in refusal("user,item\n1,é\n".encode("latin-1"), reader)


def test_columns_chosen_by_name_or_position(read, refusal):
    content = "a,b,c\n10,1,3.5\n10,2,0.5\n"
    assert read(content, user="b", item="A", rating="c") == TWO
    assert read(content, user=1, item="0", rating=2) == TWO
    assert read("10,1,3.5\n10,2,0.5\n", user=1) == TWO
    assert read("7,1,10,3.5\n8,2,10,0.5\n", skip_columns=0) == TWO
    assert read("7,1,10,3.5\n8,2,10,0.5\n", user=1, item=2, rating=3) == TWO
    assert read("1~10~3.5\n2~10~0.5\n", separator="~") == TWO
    assert read("1 -> 10 -> 3.5\n2 -> 10 -> 0.5\n", separator="->") == TWO
    assert read("user,item,3\n", header=False) == [("user", "item", 3)]
    assert "no column 'd' for user=" in refusal(content, user="d")
    assert "two roles" in refusal(content, user=0, item=0)


@pytest.mark.parametrize(
    ("encoding", "name"), [("latin-1", "José"), ("cp949", "김아현"), ("utf-16", "José")]
)
def test_other_encodings_need_the_setting(read, refusal, encoding, name):
    content = f"{HEADER}1,Up,3\n2,{name},4\n".encode(encoding)
    assert read(content, encoding=encoding)[1] == (2, name, 4)
    message = refusal(content)
    assert f"line {1 if encoding == 'utf-16' else 3}:" in message
    assert "encoding=" in message


@pytest.mark.parametrize("separator", [",", "::", " "])
@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("7,8,2.5", (7, 8, 2.5)),
        ("007,8,2", ("007", 8, 2)),
        ("7,+8,2", (7, "+8", 2)),
        ("-0,8,2", ("-0", 8, 2)),
        ("7,8,-0.5", (7, 8, -0.5)),
        ("a:b,8,2", ("a:b", 8, 2)),
        ("7,8,NA", (4_999, 4, 5)),
        ("9223372036854775808,8,2", ("9223372036854775808", 8, 2)),
    ],
)
def test_the_last_line_of_a_long_file_counts_like_the_first(read, separator, last, expected):
    body = "".join(f"{n // 2},{n % 7 + 1},{n % 5 + 1}\n" for n in range(10_000))
    assert read((body + last).replace(",", separator))[-1] == expected


def test_a_fault_deep_in_a_long_file_names_its_line(refusal):
    body = "".join(f"{n // 2},{n % 7},{n % 5}\n" for n in range(10_000)).encode()
    for last in (b"1,2,inf", b"1,,3", b"1,2,,3", b"1,\xe9,3", b"1,2,x"):
        assert "line 10002:" in refusal(body + b"\n" + last)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("user,Up,Heat\nana,5,\nbo,,2\n", {}, [("ana", "Up", 5), ("bo", "Heat", 2)]),
        ("Ratings\n\n;Up;Heat;\nana;4,5;;\nbo;;2;\n", {}, [("ana", "Up", 4.5), ("bo", "Heat", 2)]),
        (",10,11\n1,5,\n2,,2\n", {}, [(1, 10, 5), (2, 11, 2)]),
        ("user,1,2\n1,5,\n2,,2\n", {}, [(1, 1, 5), (2, 2, 2)]),
        ("Up,Heat\n5,\n,2\n", {}, [(0, "Up", 5), (1, "Heat", 2)]),
        ("ana,5,\nbo,,2\n", {}, [("ana", 0, 5), ("bo", 1, 2)]),
        ("5,\n,\n,2\n", {}, [(0, 0, 5), (2, 1, 2)]),
        (",5\n2,\n", {"header": False}, [(0, 1, 5), (1, 0, 2)]),
        ("1,5,99\n1,99,2\n", {"missing": 99, "skip_columns": [0]}, [(0, 0, 5), (1, 1, 2)]),
        ("n,who,Up\n1,7,5\n", {"user": "who", "skip_columns": "n"}, [(7, "Up", 5)]),
        (",10,11\n1,5,\n\n2,,2\n,,\n", {}, [(1, 10, 5), (2, 11, 2)]),
        ("Up Heat\nana 5 NA\nbo NA 2\n", {}, [("ana", "Up", 5), ("bo", "Heat", 2)]),
        ("5 ?\n? 2\n", {"missing": ["?"]}, [(0, 0, 5), (1, 1, 2)]),
    ],
)
def test_matrices(read, content, options, expected):
    assert read(content, layout="users-by-items", **options) == expected
    if "user" not in options:
        flipped = [(item, user, rating) for user, item, rating in expected]
        assert read(content, layout="items-by-users", **options) == flipped


def test_markers_in_a_matrix_are_counted(saved):
    ratings = ft.read_ratings(saved("5,99,\n99,2,1\n"), layout="users-by-items", missing=99)
    assert (len(ratings), ratings.report.not_rated) == (3, 2)


def test_labels_may_be_the_last_column(read):
    assert read("11,10,user\n5,,1\n,2,2\n", layout="users-by-items") == [(1, 11, 5), (2, 10, 2)]


def test_bad_matrices(refusal):
    layout = "users-by-items"
    assert "line 3" in refusal(",Up\nana,5\nbo,good\n", layout=layout)
    assert "'Total'" in refusal(",Up,Heat\nana,5,1\nTotal,5,1\n", layout=layout)
    assert "header=" in refusal(",3,1\n2,4,\n1,,5\n", layout=layout)


def test_netflix_blocks(read, refusal):
    content = "1:\n7,3,2005-01-02\n8,5,2005-01-03\n2:\n7,4,2005-02-01\n"
    rows = read(content, layout="netflix")
    assert [row[:3] for row in rows] == [(7, 1, 3), (8, 1, 5), (7, 2, 4)]
    assert rows[0][3] == 1104624000
    assert "line 2" in refusal("1:\n7,x,2005-01-02\n", layout="netflix")
    assert "starts with an item and a colon" in refusal(CLEAN, layout="netflix")


def test_netflix_pairs(saved):
    assert read_pairs(saved("1:\n7\n8\n"), layout="netflix").rows() == [(7, 1), (8, 1)]
    assert read_pairs(saved("1:\n7,1970-01-02\n"), layout="netflix").rows() == [(7, 1, 86_400)]


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("7\n\n8\n", [7, 8]),
        ("Heat\n7\n8\n", ["Heat", "7", "8"]),
        ("item\nThe Third Man\nUp\n", ["The Third Man", "Up"]),
        ('Heat, The\n"Third Man, The"\n', ["Heat, The", "Third Man, The"]),
        ("Scary Movie\nThe Game\n", ["Scary Movie", "The Game"]),
        ("title,movieId,year\nUp,7,2009\n", [7]),
    ],
)
def test_lists_of_ids(saved, content, ids):
    assert read_listed(saved(content))["item"].to_list() == ids


def test_mixed_types_in_json_lines(read):
    content = '{"user":7,"item":1,"rating":3}\n{"user":"ana","item":1,"rating":"4"}\n'
    assert read(content) == [("7", 1, 3), ("ana", 1, 4)]

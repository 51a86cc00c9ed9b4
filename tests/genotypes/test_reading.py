import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tacitfit._features.joined import join_columns, lined_up
from tacitfit._features.variants import Variants, variant_names
from tacitfit._io.files import ReadOptions
from tacitfit._io.plink.fileset import read_plink
from tacitfit._io.plink.phenotypes import read_cohort
from tacitfit._operators.genotype_samples import check_phenotypes
from tacitfit._operators.genotypes import in_sample_order


def edit_lines(path, change):
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


def test_a_file_known_by_heart(tmp_path):
    """The bytes are from the format's definition: 00 and 11 are homozygous, 10 is mixed and 01 missing."""
    pytest.importorskip("bed_reader")
    (tmp_path / "a.v1.bed").write_bytes(bytes([0x6C, 0x1B, 0x01, 0b01_11_10_00, 0b10]))
    (tmp_path / "a.v1.bim").write_text("MT  NA 0 12 AT A\r\n\r\n")
    (tmp_path / "a.v1.fam").write_text("".join(f"f\t00{row} 0 0 1 -9\n" for row in range(5)))
    for name in ("a.v1", "a.v1.bed", "a.v1.fam"):
        genotypes = read_plink(tmp_path / name)
        assert np.asarray(genotypes).tolist() == [[2], [1], [0], [1], [1]]
    assert genotypes.samples.tolist() == ["000", "001", "002", "003", "004"]
    assert genotypes.variants.to_numpy().tolist() == [["MT", "NA", 12, "AT", "A"]]


@pytest.mark.parametrize(
    ("ending", "change", "message"),
    [
        (".fam", lambda lines: lines[:-1], "calls for more samples than the 202"),
        (".fam", lambda lines: [*lines, "f x 0 0 0 0\n"], "calls for fewer samples than the 204"),
        (".fam", lambda lines: lines[:-10], "the 193 samples in its .fam"),
        (".fam", lambda lines: [], "cannot be read as a PLINK .fam"),
        (".bim", lambda lines: lines[1:], "the 149 variants in its .bim"),
        (".bim", lambda lines: [*lines[:-1], lines[-1][:8]], "Line 150 .* does not have 6 columns"),
        (".bim", lambda lines: ["chr id cm pos a1 a2\n", *lines[1:]], "Line 1 .* has no position"),
    ],
)
def test_lists_that_do_not_fit_the_calls_are_refused(study, ending, change, message):
    edit_lines(study.path.with_suffix(ending), change)
    with pytest.raises(ValueError, match=message):
        read_plink(study.path)


def test_a_last_sample_with_only_common_alleles_is_not_taken_for_padding(write_bed):
    calls = 2.0 - (np.random.default_rng(0).random((202, 300)) < 0.01)
    calls[-1] = 2
    assert read_plink(write_bed(calls)).shape == (202, 300)


def test_a_truncated_or_foreign_bed_is_refused_even_once_open(study):
    genotypes = read_plink(study.path)
    study.path.write_bytes(study.path.read_bytes()[:-1])
    for read in (lambda: read_plink(study.path), lambda: np.asarray(genotypes)):
        with pytest.raises(ValueError, match="truncated"):
            read()
    study.path.write_text("chr1\t100\t200\n")
    with pytest.raises(ValueError, match=r"not a PLINK \.bed"):
        read_plink(study.path)


def test_nothing_large_is_made_into_an_array(study):
    genotypes = read_plink(study.path)
    with pytest.raises(ValueError, match="too large to make into an array"):
        np.asarray(genotypes[np.zeros(20_000, int), np.zeros(6000, int)])
    with pytest.raises(TypeError, match="never copied"):
        np.asarray(join_columns(genotypes, study.y))


def test_samples_are_matched_by_id(study):
    genotypes, ids = read_plink(study.path), study.samples["iid"]
    y = pd.Series([*study.y, 0, 0], [*ids, "stranger", "stranger"])[::-1]
    assert_allclose(lined_up(genotypes, y, "y"), study.y)
    assert_allclose(join_columns(genotypes, y.rename("y")).covariates["y"], study.y)
    with pytest.raises(ValueError, match=r"y has no row for 2 samples: 'p0', 'p1'.*align"):
        lined_up(genotypes, y[:-2], "y")
    with pytest.warns(UserWarning, match="Dropped 2 samples"):
        fewer, rest = genotypes.align(y[:-2])
    assert fewer.samples.tolist() == rest.index.tolist() == ids[2:].tolist()
    with pytest.raises(ValueError, match="'p5' has more than one row"):
        genotypes.align(y.rename({"stranger": "p5"}))
    with pytest.raises(ValueError, match="No sample is in the table"):
        genotypes.align(y.rename(str.upper))


def test_numbers_are_ids_only_in_an_index_that_has_a_name(write_bed):
    genotypes, y = read_plink(write_bed(np.eye(3), iid=["2", "1", "0"])), pd.Series([5, 6, 7])
    assert lined_up(genotypes, y, "y").tolist() == [5, 6, 7]
    assert lined_up(genotypes, y.rename_axis("IID"), "y").tolist() == [7, 6, 5]


def test_ids_that_repeat_need_their_families(write_bed):
    genotypes = read_plink(write_bed(np.eye(3), fid=["a", "b", "b"], iid=["1", "1", "2"]))
    table = pd.DataFrame({"FID": ["b", "b", "a"], "IID": [2, 1, 1], "y": [3, 2, 1]})
    assert genotypes.align(table.set_index(["FID", "IID"]))[1]["y"].tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match=r"Several samples .* family id"):
        genotypes.align(table[:2].set_index("IID")["y"])


def test_variants_with_no_id_or_a_shared_one_or_one_allele_are_still_found(write_bed):
    calls = np.array([[0, 1, 2, 0, 0], [1, 2, 0, 1, 0]])
    ours = {
        "sid": np.array([".", ".", "rs1", "rs1", "rs2"]),
        "bp_position": np.array([5, 6, 7, 7, 8]),
        "allele_1": np.array(list("AACTA")),
        "allele_2": np.full(5, "G"),
    }
    fitted = read_plink(write_bed(calls, **ours))
    assert variant_names(fitted.variants) == ["0:5", "0:6", "rs1:C:G", "rs1:T:G", "rs2"]
    theirs = {name: values[::-1] for name, values in (ours | {"allele_1": np.array(list("aaCT0"))}).items()}
    other = read_plink(write_bed(calls[:, ::-1], "other", **theirs))
    assert_allclose(Variants.of(fitted, np.full(5, 9.0)).found_in(other, np.ones(5, bool)), calls)


def test_a_third_of_the_variants_may_be_absent_and_no_more(study, write_bed):
    genotypes = read_plink(study.path)
    variants = Variants.of(genotypes, np.ones(150))
    with pytest.warns(UserWarning, match="50 of the 150 variants that the model uses are absent"):
        variants.found_in(genotypes[:, 50:], np.ones(150, bool))
    with pytest.raises(ValueError, match=r"51 of the 150 .* more than a third"):
        variants.found_in(genotypes[:, 51:], np.ones(150, bool))
    strand = study.variants | {"allele_1": np.full(150, "T"), "allele_2": np.full(150, "C")}
    with pytest.raises(ValueError, match="150 of those ids with other alleles"):
        variants.found_in(read_plink(write_bed(study.calls, "strand", **strand)), np.ones(150, bool))


def test_ids_that_pandas_read_as_numbers_still_match(study, write_bed):
    genotypes = read_plink(write_bed(study.calls, "padded", iid=[f"{row:03}" for row in range(203)]))
    assert genotypes.align(pd.Series(study.y)[::-1])[1].tolist() == study.y.tolist()


def test_an_exact_record_beats_one_with_an_unknown_allele(write_bed):
    calls = np.array([[0.0], [1], [2]])
    fitted = read_plink(write_bed(calls, sid=["rs1"], allele_1=["A"], allele_2=["G"]))
    twice = write_bed(np.c_[0 * calls, calls], "new", sid=["rs1"] * 2, allele_1=[*"0A"], allele_2=[*"GG"])
    assert_allclose(Variants.of(fitted, np.ones(1)).found_in(read_plink(twice), np.ones(1, bool)), calls)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("is_swapped", [False, True], ids=["other strand", "swapped"])
@pytest.mark.parametrize(
    ("frequency", "n_samples", "is_settled"), [(0.2, 99, 1), (0.46, 4000, 0), (0.3, 2, 0)]
)
def test_an_at_variant_is_settled_by_its_frequency(write_bed, is_swapped, frequency, n_samples, is_settled):
    calls = np.random.default_rng(0).binomial(2, frequency, (n_samples, 4)).astype(float)
    fitted = read_plink(write_bed(calls, allele_1=[*"AAAA"], allele_2=[*"TGGG"]))
    stored = np.c_[2 - calls[:, 0] if is_swapped else calls[:, 0], calls[:, 1:]]
    new = read_plink(write_bed(stored, "new", allele_1=[*"TAAA"], allele_2=[*"AGGG"]))
    found = np.asarray(Variants.of(fitted, np.full(4, 2 * frequency)).found_in(new, np.ones(4, bool)))
    assert_allclose(found[:, 0], calls[:, 0] if is_settled else 2 * frequency)


def test_chromosomes_match_by_name_or_number(write_bed):
    calls, places = np.eye(3), {"bp_position": [5, 6, 7]}
    fitted = read_plink(write_bed(calls, sid=[".", ".", "X:7"], chromosome=["X", "1", "X"], **places))
    new = read_plink(
        write_bed(calls, "new", sid=[".", ".", "23:7"], chromosome=["23", "chr1", "23"], **places)
    )
    assert_allclose(Variants.of(fitted, np.ones(3)).found_in(new, np.ones(3, bool)), calls)


def test_a_variant_with_a_negative_position_is_skipped(write_bed):
    assert_allclose(read_plink(write_bed(np.eye(3), bp_position=[5, -6, 7])), np.eye(3)[:, [0, 2]])


@pytest.mark.parametrize("y", [[1, 2, 0, 2], [1.5, 2, -9, 3], ["1.5", "2", "NONE", "3"]])
def test_plinks_marks_for_a_missing_phenotype(write_bed, y):
    genotypes, y = read_plink(write_bed(np.eye(4), iid=[*"abcd"])), pd.Series(y, [*"abcd"])
    with pytest.raises(ValueError, match="in 1 row, which to PLINK is a missing phenotype"):
        check_phenotypes(y)
    with pytest.warns(UserWarning, match="Dropped 1 sample with no known value: 'c'"):
        genotypes, known = genotypes.align(y)
    assert genotypes.samples.tolist() == [*"abd"] and known.tolist() == y.drop("c").astype(float).tolist()


def test_a_covariate_keeps_its_zeros(write_bed):
    table = pd.DataFrame({"IID": [*"abc"], "y": [1.5, -9, 3], "smoking": [0, 1, 2]})
    _, table = read_plink(write_bed(np.eye(3), iid=[*"abc"])).align(table)
    assert_allclose(table[["y", "smoking"]], [[1.5, 0], [np.nan, 1], [3, 2]])


def test_whole_numbers_in_an_unnamed_index_are_ids(write_bed):
    genotypes = read_plink(write_bed(np.eye(3), iid=["3", "1", "2"]))
    assert in_sample_order(genotypes, pd.Series([10, 20, 30], [1, 2, 3]), "y").tolist() == [30, 10, 20]
    assert in_sample_order(genotypes[1:], pd.Series([5, 6, 7])[1:], "y").tolist() == [6, 7]
    with pytest.raises(ValueError, match="some of the samples' ids, but not all"):
        in_sample_order(genotypes, pd.Series([10, 20, 30], [1, 2, 4]), "y")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_file_of_phenotypes_follows_plinks_rules(write_bed, tmp_path):
    path = write_bed(np.eye(5), fid=[*"fffff"], iid=[*"abcde"])
    rows = "FID IID y smoking site\ng a 2 1 x\nf e 0 0 x\nf b 1 1 NONE\nf c 2 2 y\nf d -9 0 y\n"
    (labels := tmp_path / "pheno.txt").write_text(rows)
    contents = read_cohort(path, labels, ReadOptions(), covariates=["smoking", "site"], targets=[])
    frame = contents.labels.frame()
    assert contents.data.samples.tolist() == [*"bcde"]  # the first row is of another family
    assert_allclose(frame[["y", "smoking"]].T, [[1, 2, np.nan, np.nan], [1, 2, 0, 0]])
    assert frame["site"].tolist() == [None, "y", "y", "x"]

import { describe, expect, it } from "vitest";
import { csv } from "../../src/admin/wording/csv.ts";
import { amount, readCount } from "../../src/cli/input/numbers.ts";
import { provenOrder, readTime } from "../../src/cli/input/time.ts";
import { table } from "../../src/cli/output/text.ts";

describe("a count", () => {
  it.each([
    "5000000",
    "5,000,000",
    "5.000.000",
    "5 000 000",
    "5\u202f000\u202f000",
    "5'000'000",
    "5_000_000",
    "50,00,000",
    "5000000.0",
    "5,000,000.00",
    "5.000.000,00",
    "5M",
    "5000k",
    "５００００００",
  ])("reads %s", (text) => {
    expect(readCount(text)).toBe(5_000_000);
  });

  it.each([
    ["7.5M", 7_500_000],
    ["1.5k", 1500],
    ["1.1 K", 1100],
    ["1.125M", 1_125_000],
    ["1,250.5k", 1_250_500],
    ["0.5b", 500_000_000],
  ])("reads %s as a count and as an amount", (text, value) => {
    expect([readCount(text), amount(text)]).toEqual([value, value]);
  });

  it("reads a sheet's own decimal mark", () => {
    expect([readCount("7,5M", ","), readCount("1.500,00", ","), readCount("100.00", ",")]).toEqual([7.5e6, 1500, 100]);
  });

  it("reads three decimals of a dollar only with its sign or its unit", () => {
    expect(["$1.125", "1.125usd", "US$ 1.125", "1.1250"].map(amount)).toEqual(Array(4).fill(1.125));
    expect(["$1,125", "$1.125k", "$1,125.00"].map(amount)).toEqual(Array(3).fill(1125));
    expect(() => amount("1.125")).toThrow("or 1.125usd for dollars");
    for (const text of ["$1,12", "$0.0000001", "$"]) expect(() => amount(text)).toThrow("must be a number");
  });

  it("reads one mark as thousands only where it is not the decimal mark", () => {
    expect([readCount("1,000", "."), readCount("1.000", ","), readCount("1.00"), readCount("0.000")]).toEqual([
      1000, 1000, 1, 0,
    ]);
    expect(() => readCount("1.000", ".")).toThrow("may mark thousands or decimals");
    expect(() => readCount("1,500", ",")).toThrow("may mark thousands or decimals");
  });

  it.each(["", "1.5", "-1", "12,34", "1,000,00", "1,000.000,000", "0x10", "NaN", "about 5", "1.2345k", "k", "."])(
    "refuses %j",
    (text) => {
      expect(() => readCount(text)).toThrow("must be a whole number");
    },
  );

  it.each(["1.23E+15", "1,23E+15", "5E+06"])("refuses %s, whose digits may be lost", (text) => {
    expect(() => readCount(text)).toThrow("may have rounded");
  });
});

describe("a time", () => {
  it.each([
    "2027-03-25",
    "2027/3/25",
    "25/03/2027",
    "3/25/27",
    "25.03.2027",
    "25-Mar-27",
    "25 March 2027",
    "Mar 25, 2027",
    "1805932800",
    "1805932800000",
    "3/25/2027 12:00 AM",
  ])("reads %s", (text) => {
    expect(readTime(text)).toBe("2027-03-25T00:00:00.000Z");
  });

  it.each([
    "2027-03-25T13:05:00Z",
    "2027-03-25 13:05",
    "2027-03-25 13:05:00 UTC",
    "2027-03-25 14:05:00.000+01",
    "2027-03-25T09:35:00-03:30",
    "3/25/2027, 1:05:00 PM",
    "2027-03-25 13:05:00.000000+00:00",
    "2027-03-26 00:35:00 +1130",
    "25 Mar 2027 13:05 GMT",
  ])("reads %s", (text) => {
    expect(readTime(text)).toBe("2027-03-25T13:05:00.000Z");
  });

  it.each([
    ["Sept. 5, 2027", "2027-09-05"],
    ["5 August 2027 0:00", "2027-08-05"],
    ["31-Dec-99", "2099-12-31"],
    ["12/31/99", "2099-12-31"],
  ])("reads %s as %s", (text, date) => {
    expect(readTime(text)).toBe(`${date}T00:00:00.000Z`);
  });

  it("guesses no order of day and month", () => {
    expect(() => readTime("03/04/2027")).toThrow("the day or the month may come first");
    expect(readTime("03/04/2027", "dmy")).toMatch(/^2027-04-03/);
    expect(readTime("03/04/2027", "mdy")).toMatch(/^2027-03-04/);
    expect(provenOrder(["03/04/2027", "25/04/2027"])).toBe("dmy");
    expect(provenOrder(["04/25/2027", "25/04/2027"])).toBeUndefined();
  });

  it.each([
    "2027-02-30",
    "2027-13-01",
    "46754",
    "2027-03-25 25:00",
    "2027-03-25 13:05 AM",
    "2027-03-25 13:05 PST",
    "soon",
    "5 Smarch 2027",
  ])("refuses %s", (text) => {
    expect(() => readTime(text)).toThrow(/^(?:is|must) /);
  });
});

describe("a name", () => {
  it("is no formula in CSV", () => {
    const rows = ["=1+1", "@SUM(A1)", " -2", "a;=1", 'say "hi", twice', -5].map((name) => ({ name }));
    expect(csv(["name"], rows)).toEqual(["name", "'=1+1", "'@SUM(A1)", "' -2", `"a;'=1"`, '"say ""hi"", twice"', "-5"]);
  });

  it("is inert in a table, and keeps its columns straight", () => {
    expect(
      table([
        { name: "\x1b[2J", n: 1 },
        { name: "日本", n: 1000 },
      ]),
    ).toEqual(["NAME           N", "\\u001b[2J      1", "日本       1,000"]);
  });
});

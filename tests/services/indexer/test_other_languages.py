"""For each language, a small project, and all its edges apart from `contains`."""

import pytest

from hearth.services.agent.tools.syntax import symbols_of
from hearth.services.retriever.symbols import look_up
from tests.support.indexes import build, edges

CASES = {
    "javascript": (
        {
            "lib/shapes.js": """
/** Something to draw. */
export class Shape { constructor() {} area() {} }
export default class Circle extends Shape { constructor() { super(); } draw() { [1].map(() => this.area()); } }
export const scale = (x) => x;""",
            "lib/index.js": "export * from './shapes.js';\nexport { scale as grow } from './shapes.js';",
            "tools.js": "function trim() {}\nfunction Old() {}\nOld.prototype.run = function () {};\nmodule.exports = { trim, Old };",
            "app.jsx": """
import Round from './lib/shapes';
import * as lib from './lib';
const { trim, Old } = require('./tools');
function Badge() { trim(); new Old().run(); }
function main() { const c = new Round(); c.draw(); lib.grow(1); lib.scale(2); return <div><Badge /></div>; }""",
        },
        """lib.shapes.Circle inherits lib.shapes.Shape; lib.shapes.Circle.constructor calls lib.shapes.Shape.constructor;
        lib.shapes.Circle.draw calls lib.shapes.Shape.area; lib.index imports lib.shapes; app imports lib.shapes;
        app imports lib.index; app imports tools; app.Badge calls tools.trim; app.Badge calls tools.Old;
        app.Badge calls tools.Old.run; app.main calls lib.shapes.Circle.constructor; app.main calls lib.shapes.Circle.draw;
        app.main calls lib.shapes.scale; app.main calls app.Badge""",
        ("Shape", "class Shape", "Something to draw."),
    ),
    "typescript": (
        {
            "tsconfig.json": '{"compilerOptions": {/* why */ "paths": {"@/*": ["./src/*"]}}}',
            "src/repo.ts": """
export interface Repo { load(): void }
export class Disk implements Repo { load() {} }
// Opens it.
export async function open(path: string): Promise<Disk> { return make(); }""",
            "src/view.tsx": """
import { type Repo, open } from '@/repo';
class Page { constructor(private repo: Repo) {} show() { this.repo.load(); } }
const View = async () => { (await open('x')).load(); return <p />; };""",
        },
        """repo.Disk inherits repo.Repo; view imports repo; view.Page.show calls repo.Repo.load;
        view.Page.show calls repo.Disk.load?; view.View calls repo.open; view.View calls repo.Disk.load""",
        ("open", "async function open(path: string): Promise<Disk>", "Opens it."),
    ),
    "go": (
        {
            "go.mod": "module example.com/app\n",
            "db/db.go": "package db\ntype Base struct{}\ntype Conn struct { Base }\n// Open connects.\nfunc Open() (*Conn, error) { return dial() }",
            "db/more.go": "package db\nfunc dial() (*Conn, error) {}\nfunc (b *Base) Ping() {}\nfunc (c *Conn) Query() { c.Ping() }",
            "main.go": """package main
import ("fmt"; store "example.com/app/db")
type Server struct { conn *store.Conn }
func (s Server) serve() { s.conn.Ping() }
func main() { conn, err := store.Open(); conn.Query(); fmt.Println(err); s := &Server{}; s.serve() }""",
        },
        """db.db.Conn inherits db.db.Base; db.db.Open calls db.more.dial; db.more.Conn.Query calls db.more.Base.Ping;
        main imports db.db; main imports db.more; main.Server.serve calls db.more.Base.Ping; main.main calls db.db.Open;
        main.main calls db.more.Conn.Query; main.main calls main.Server.serve""",
        ("Open", "func Open() (*Conn, error)", "Open connects."),
    ),
    "rust": (
        {
            "Cargo.toml": '[package]\nname = "my-zoo"',
            "src/lib.rs": "pub mod animal;\nmod care;\npub fn feed() {}\nmod tests { use super::*; fn check() { assert!(feed()); } }",
            "src/animal.rs": """
pub trait Speak { fn speak(&self); }
/// Barks.
#[derive(Debug)]
pub struct Dog { age: u8 }
impl Dog { pub fn new() -> Option<Self> { None } }
impl Speak for Dog { fn speak(&self) { self.groom(); crate::feed(); } }""",
            "src/care.rs": "use super::animal::{Dog, Speak as Talk};\nimpl Dog { fn groom(&self) {} }\nfn hear(t: &dyn Talk) { t.speak(); }",
            "tests/it.rs": "use my_zoo::animal::Dog;\nfn run() { let dog = Dog::new().unwrap(); dog.speak(); }",
        },
        """lib imports animal; lib imports care; lib.tests.check calls lib.feed; animal.Dog inherits animal.Speak;
        animal.Dog.speak calls care.Dog.groom; animal.Dog.speak calls lib.feed; care imports animal;
        care.hear calls animal.Speak.speak; care.hear calls animal.Dog.speak?; tests.it imports animal;
        tests.it.run calls animal.Dog.new; tests.it.run calls animal.Dog.speak""",
        ("Dog", "pub struct Dog", "Barks."),
    ),
    "c": (
        {
            "include/util.h": "#define TWICE(x) ((x) * 2)\nchar *copy(const char *s);\nstatic inline int one(void) { return 1; }",
            "util.c": '#include "util.h"\nstatic void helper(void) {}\n/* Duplicates it. */\nchar *copy(const char *s) { helper(); }',
            "other.c": "static void helper(void) {}\nstatic void lonely(void) {}",
            "main.c": '#include <stdio.h>\n#include "util.h"\nint main(void) { char *p = copy("x"); puts(p); lonely(); return TWICE(one()); }',
        },
        """util imports include.util; main imports include.util; util.copy calls util.helper; main.main calls util.copy;
        main.main calls include.util.TWICE; main.main calls include.util.one""",
        ("copy", "char *copy(const char *s)", "Duplicates it."),
    ),
    "cpp": (
        {
            "shape.h": """namespace geo {
class Shape { public: virtual double area() = 0; void print() { area(); } };
// Round.
class Circle : public Shape { public: Circle(int r); double area() override; };
}""",
            "shape.cpp": """#include "shape.h"
namespace geo { double square(double x) {} double square(double x, double y) {} Circle::Circle(int r) {} }
double geo::Circle::area() { return square(2); }""",
            "main.cpp": """#include "shape.h"
using namespace geo;
int main() { Circle c(1); c.print(); }
void heap() { auto p = std::make_unique<geo::Circle>(2); p->area(); }""",
        },
        """shape imports shape; main imports shape; shape.geo.Circle inherits shape.geo.Shape;
        shape.geo.Shape.print calls shape.geo.Shape.area; shape.geo.Shape.print calls shape.geo.Circle.area?;
        shape.geo.Circle.area calls shape.geo.square; main.main calls shape.geo.Circle.Circle;
        main.main calls shape.geo.Shape.print; main.heap calls shape.geo.Circle.Circle; main.heap calls shape.geo.Circle.area""",
        ("shape.h::Circle", "class Circle : public Shape", "Round."),
    ),
    "java": (
        {
            "a/Job.java": "package a;\npublic interface Job { void run(); }",
            "a/Base.java": "package a;\npublic class Base { Base(int n) {} static void log(String s) {} int size() {} }",
            "b/Mail.java": """package b;
import a.Base;
import a.*;
public class Mail extends Base implements Job {
  Mail() { super(1); }
  /** Sends it. */
  @Override public void run() { int size = size(); Base.log("x"); }
}""",
            "b/Main.java": "package b;\nimport a.Job;\nclass Main { Job job; void go() { new Mail().run(); } void later() { job.run(); } }",
        },
        """b.Mail imports a.Base; b.Main imports a.Job; b.Mail.Mail inherits a.Base.Base; b.Mail.Mail inherits a.Job.Job;
        b.Mail.Mail.Mail calls a.Base.Base.Base; b.Mail.Mail.run calls a.Base.Base.size; b.Mail.Mail.run calls a.Base.Base.log;
        b.Main.Main.go calls b.Mail.Mail.Mail; b.Main.Main.go calls b.Mail.Mail.run; b.Main.Main.later calls a.Job.Job.run;
        b.Main.Main.later calls b.Mail.Mail.run?""",
        ("Mail.run", "public void run()", "Sends it."),
    ),
    "ruby": (
        {
            "lib/base.rb": """module Shop
  module Loud
    def shout; end
  end
  class Base
    # Stores it.
    def save(force)
      true
    end
  end
end""",
            "lib/cart.rb": """require_relative 'base'
module Shop
  class Cart < Base
    include Loud
    attr_reader :other
    def initialize
      @other = Base.new
    end
    def save(force)
      super
      shout
    end
    def sync
      other.save(true)
    end
  end
end""",
            "run.rb": "require 'cart'\ncart = Shop::Cart.new\ncart.sync",
        },
        """lib.cart imports lib.base; run imports lib.cart; lib.cart.Shop.Cart inherits lib.base.Shop.Base;
        lib.cart.Shop.Cart inherits lib.base.Shop.Loud; lib.cart.Shop.Cart.save calls lib.base.Shop.Base.save;
        lib.cart.Shop.Cart.save calls lib.base.Shop.Loud.shout; lib.cart.Shop.Cart.sync calls lib.base.Shop.Base.save;
        run calls lib.cart.Shop.Cart.initialize; run calls lib.cart.Shop.Cart.sync""",
        ("Base#save", "def save(force)", "Stores it."),
    ),
    "csharp": (
        {
            "Core/Job.cs": """namespace Shop.Core;
public interface IJob { void Run(); }
public class Base { public Base(int n) {} protected int Size() => 1; }
public static class Extras { public static void Twice(this IJob job) { job.Run(); } public static void Shout(this string s) {} }""",
            "Other/Base.cs": "namespace Other { class Base { int Size() => 2; } static class Tools { public static void Trim() {} } }",
            "App/GlobalUsings.cs": "global using Shop.Core;",
            "App/Mail.cs": """namespace App;
public partial class Mail : Base, IJob {
  public Mail() : base(1) {}
  /// <summary>Sends it.</summary>
  [Obsolete] public void Run() { Log(Size()); Other.Tools.Trim(); }
}""",
            "App/Mail.Logging.cs": "namespace App;\npartial class Mail { void Log(int n) { Size(); } void Log(int n, int m) {} public int Count => 1; }",
            "App/Main.cs": """namespace App.Web { class Main(List<Mail> all) {
  public Mail Mail { get; } = new();
  void Go() { Mail?.Twice(); "a".Shout(); }
  int Sum() => all.Sum(one => one.Count);
} }""",
        },
        """Core.Job.Extras.Twice calls Core.Job.IJob.Run; Core.Job.Extras.Twice calls App.Mail.Mail.Run?;
        App.Mail.Logging.Mail inherits Core.Job.Base; App.Mail.Logging.Mail inherits Core.Job.IJob; App.Mail.Mail.Mail calls Core.Job.Base.Base;
        App.Mail.Mail.Run calls App.Mail.Logging.Mail.Log; App.Mail.Mail.Run calls Core.Job.Base.Size; App.Mail.Mail.Run calls Other.Base.Tools.Trim;
        App.Mail.Logging.Mail.Log calls Core.Job.Base.Size; App.Main.Main calls App.Mail.Mail.Mail; App.Main.Main.Go calls Core.Job.Extras.Twice;
        App.Main.Main.Go calls Core.Job.Extras.Shout?; App.Main.Main.Sum calls App.Mail.Logging.Mail.Count;
        App.Mail imports Core.Job; App.Mail imports App.Mail.Logging; App.Mail imports Other.Base; App.Mail.Logging imports Core.Job;
        App.Main imports App.Mail; App.Main imports App.Mail.Logging; App.Main imports Core.Job""",
        ("Mail.Run", "public void Run()", "Sends it."),
    ),
    "php": (
        {
            "lib/Base.php": """<?php
namespace Shop\\Core;
interface Job { public function run(); }
trait Loud { function shout() {} }
class Base { function __construct() {} static function make(): static { return new static(); } }""",
            "helpers.php": "<?php\nfunction money($n) {}",
            "app/Mail.php": """<?php
namespace App;
use Shop\\Core\\{Base, Job as Task};
class Mail extends Base implements Task {
  use \\Shop\\Core\\Loud;
  function __construct(private ?Task $run) { parent::__construct(); }
  /** Sends it. */
  #[Route] public function run(): void { $money = 1; money($money); $this->shout(); }
  function later() { $this->run?->run(); }
}""",
            "index.php": "<p><?php require __DIR__ . '/helpers.php'; $mail = App\\Mail::make(); $mail->later(); ?></p>",
        },
        """lib.Base.Base.make calls lib.Base.Base.__construct; app.Mail imports lib.Base; index imports helpers;
        app.Mail.Mail inherits lib.Base.Base; app.Mail.Mail inherits lib.Base.Job; app.Mail.Mail inherits lib.Base.Loud;
        app.Mail.Mail.__construct calls lib.Base.Base.__construct; app.Mail.Mail.run calls helpers.money;
        app.Mail.Mail.run calls lib.Base.Loud.shout; app.Mail.Mail.later calls lib.Base.Job.run; app.Mail.Mail.later calls app.Mail.Mail.run?;
        index calls lib.Base.Base.make; index calls app.Mail.Mail.later""",
        ("Mail.run", "public function run(): void", "Sends it."),
    ),
    "kotlin": (
        {
            "java/a/Job.java": "package a;\npublic interface Job { void run(); }",
            "java/a/Boot.java": "package a;\nimport b.Mail;\nclass Boot { void up(Mail mail) { mail.run(); } }",
            "core.kt": "package a\nopen class Base(val n: Int) { fun size() = n }\nfun Job.twice() {\n  run()\n}\nfun log(s: String) {}",
            "mail.kt": """package b
import a.*
import a.log as say
class Mail : Base(1), Job {
  /** Sends it. */
  @Synchronized override fun run(): Unit {
    say("x${size()}")
  }
  val label: String get() = ""
  companion object { fun make(): Mail { TODO() } }
}
fun main(all: List<Mail>) {
  val mail = Mail.make()
  mail.twice()
  all.forEach { it.label }
}""",
        },
        """java.a.Boot imports mail; mail imports core; java.a.Boot.Boot.up calls mail.Mail.run; core.twice calls java.a.Job.Job.run;
        core.twice calls mail.Mail.run?; mail.Mail inherits core.Base; mail.Mail inherits java.a.Job.Job; mail.Mail calls core.Base.constructor;
        mail.Mail.run calls core.log; mail.Mail.run calls core.Base.size; mail.main calls mail.Mail.make; mail.main calls core.twice;
        mail.main calls mail.Mail.label""",
        ("Mail.run", "override fun run(): Unit", "Sends it."),
    ),
    "swift": (
        {
            "Sources/Shop/Basket.swift": """protocol Priced { func total() -> Int }
class Basket {
  var items: [Item] = []
  init(size: Int) {}
  /// Adds it up.
  @discardableResult func total() -> Int { 1 + tax(3) }
  func each() { items.forEach { $0.weigh() } }
}
struct Item { func weigh() {} }
func tax(_ n: Int) -> Int { n }""",
            "Sources/Shop/More.swift": """extension Basket: Priced { var isFree: Bool { total() == 0 } }
extension Priced { func show() {} }
func main() { guard let basket = Basket(size: 1) else { return }; basket.show(); print(basket.isFree) }""",
            "Sources/Other/Tax.swift": "func tax(_ n: Int) -> Int { 0 }",
        },
        """Sources.Shop.Basket.Basket inherits Sources.Shop.Basket.Priced; Sources.Shop.Basket.Basket.total calls Sources.Shop.Basket.tax;
        Sources.Shop.Basket.Basket.each calls Sources.Shop.Basket.Item.weigh; Sources.Shop.More.Basket.isFree calls Sources.Shop.Basket.Basket.total;
        Sources.Shop.More.main calls Sources.Shop.Basket.Basket.init; Sources.Shop.More.main calls Sources.Shop.More.Priced.show;
        Sources.Shop.More.main calls Sources.Shop.More.Basket.isFree; Sources.Shop.More imports Sources.Shop.Basket""",
        ("Basket.total", "func total() -> Int", "Adds it up."),
    ),
    "components": (
        {
            "money.ts": "export function price(n: number) {}\nexport function rows() {}\nexport function tip() {}\nexport function idle() {}",
            "Cart.vue": """<template>
  <p v-for="(row, at) in rows()" :class="{ é: at }" @click="pay">idle() {{ price(row) }}</p> <!-- {{ idle() }} -->
</template>
<script setup lang="ts" generic="T extends Set<string>">
import { price, rows, tip, idle } from './money'
// Pays it.
function pay(): void { tip() }
</script>
<style>p { color: idle() }</style>""",
            "Old.vue": """<template><b @click="save()" /></template>
<script>export default { computed: { sum() {} }, methods: { save() { this.sum() } } }</script>""",
            "Page.svelte": """<script>import Cart from './Cart.vue'; import * as money from './money'</script>
{#each money.rows() as { id }}<Cart {...id} style={{ a: "}", b: money.tip() }}>It's {money.price(id)}</Cart>{/each}""",
        },
        """Cart imports money; Cart calls money.rows; Cart calls money.price; Cart calls Cart.pay; Cart.pay calls money.tip;
        Old calls Old.save; Old.save calls Old.sum; Page imports Cart; Page imports money; Page calls money.rows;
        Page calls money.tip; Page calls money.price""",
        ("pay", "function pay(): void", "Pays it."),
    ),
    "shell": (
        {
            "lib/log.sh": '# Prints it.\nsay() { echo "$1"; }',
            "other.sh": "unsourced() { :; }",
            "deploy": '#!/bin/bash\n. "$(dirname "$0")/lib/log.sh"\nfunction push { x=$(say hi); unsourced; }\npush',
        },
        "deploy imports lib.log; deploy.push calls lib.log.say; deploy calls deploy.push",
        ("say", "say()", "Prints it."),
    ),
}


@pytest.mark.parametrize(("files", "expected", "described"), CASES.values(), ids=CASES)
def test_edges_and_descriptions(tmp_path, files, expected, described):
    store = build(tmp_path, files)
    assert edges(store, "calls", "inherits", "imports") == {edge.strip() for edge in expected.split(";")}
    name, signature, doc = described
    symbol = look_up(store.db, name)[0]
    assert (symbol.signature, symbol.doc) == (signature, doc)


@pytest.mark.parametrize("files", [case[0] for case in CASES.values()], ids=CASES)
def test_half_typed_code_is_still_indexed(tmp_path, files, caplog):
    cut = {f"{size}/{name}": text[: len(text) * size // 6] for name, text in files.items() for size in range(1, 6)}
    assert build(tmp_path, cut).counts().files == len(cut)
    assert not caplog.records


FLOWS = {
    "a.go": (
        """package a
type T struct{}
func (t T) Get() {}
func pair() (int, *T) {}
type I interface { Get() }
func a() { _, t := pair(); t.Get() }
func b(all ...T) { for _, t := range all { t.Get() } }
func c(x any) { switch v := x.(type) { case T: v.Get() } }
func d() { pair := pair(); use(pair) }
func e(i I) { i.Get() }""",
        "a pair; a T.Get; b T.Get; c T.Get; d pair; e I.Get; e T.Get?",
    ),
    "a.rs": (
        """trait H { fn get(&self); }
struct W<D>(D);
impl<D> W<D> where D: H { fn a(&self) { self.0.get() } }
fn b<D: H + Clone>(d: Option<D>) { if let Some(x) = d { x.get() } }
fn c(all: Vec<Box<dyn H>>) { all.iter().map(|h| h.get()); }""",
        "W.a H.get; b H.get; c H.get",
    ),
    "a.ts": (
        """class A { get() {} }
class B { get() {} }
type Either = A | B
interface Bag { one: A }
function a(x: Either) { x.get() }
function b(x: unknown) { if (x instanceof B && x) x.get() }
function c<T extends A>(x: T) { x.get() }
function d({ one }: Bag) { one.get() }
const make = (): B => null
function e() { make().get() }""",
        "a A.get?; a B.get?; b B.get; c A.get; d A.get; e make; e B.get",
    ),
}


@pytest.mark.parametrize("name", FLOWS)
def test_types_are_followed_through_bounds_results_and_tests(tmp_path, name):
    source, expected = FLOWS[name]
    calls = {"a.{} calls a.{}".format(*pair.split()) for pair in expected.split(";")}
    assert edges(build(tmp_path, {name: source}), "calls") == calls


def test_a_go_type_is_a_symbol_whatever_it_is_made_of():
    source = "package a\ntype ID [16]byte\ntype Ref *ID\ntype Feed chan ID\ntype IDs List[ID]\n"
    assert [symbol.name for symbol in symbols_of("a.go", source)] == ["ID", "Ref", "Feed", "IDs"]

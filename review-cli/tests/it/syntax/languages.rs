//! The definitions and uses that are read in each language.

use super::*;

#[tokio::test]
async fn rust() {
    let text = r#"use a::{Imported, b};
/// Not Used.
#[derive(Clone)]
// Between.
#[cfg(not(test))]
pub struct Point { x: Unit }
const MAX: u8 = 1;
trait Shape { fn area(&self); }
impl Point {
    fn new(
        x: u8,
    ) -> Unit {
        let y = a.b.c::<u8>(MAX, "Text()");
        let f = |x| m::g(x);
        assert!(y.ok(vec![z]), || h());
        run(|| {});
    }
}
macro_rules! twice {
    () => { fn made() { inner() } };
}
enum Side { Left }
static ALL: Lazy = make(|| 1);
"#;
    check(
        "a.rs",
        text,
        "Type Point 3/6/6, Value MAX 7/7/7, Type Shape 8/8/8, Function area 8/8/8, Function new 10/12/17, \
         Function f 14/14/14, Function  16/16/16, Function twice 19/19/21, Type Side 22/22/22, \
         Value ALL 23/23/23, Function  23/23/23",
        "3:Clone 6:Unit 9:Point 12:Unit 13:c 13:MAX 14:g 15:assert 15:ok 15:vec 15:h 16:run 20:inner 23:Lazy 23:make",
    )
    .await;
}

#[tokio::test]
async fn python() {
    let text = r#"from a import Imported
LOW, high = 1, 2
# Not Used.
@register
class Point(Base):
    ORIGIN = 0
    x: unit = 0
    @a.cached(1)
    def move(
        self,
    ) -> list[Step]:
        # First.
        y = self.a.b(f"Text {c(LOW)}")
        return sorted(y, key=lambda it: it)
double = lambda x: x
type Alias = Point
"#;
    check(
        "a.py",
        text,
        "Value LOW 2/2/2, Value high 2/2/2, Type Point 4/5/14, Value ORIGIN 6/6/6, Function move 8/11/14, \
         Function  14/14/14, Function double 15/15/15, Type Alias 16/16/16",
        "4:register 5:Base 7:unit 8:cached 11:list 11:Step 13:b 13:c 13:LOW 14:sorted 16:Point",
    )
    .await;
}

#[tokio::test]
async fn go() {
    let text = r#"package a
import Imported "b"
const (
    Low = iota
    High
)
var x, y = 1, Low
type point struct { Name unit }
type Shape interface { Area() }
// Not Used.
func (p *point) Move(
    by step,
) {
    var z = a.b.c("Text")
    t.Run(z, func() {
        f := func() {}
    })
}
"#;
    check(
        "a.go",
        text,
        "Value Low 4/4/4, Value High 5/5/5, Value x 7/7/7, Value y 7/7/7, Type point 8/8/8, Type Shape 9/9/9, \
         Function Area 9/9/9, Function Move 11/13/18, Function  15/15/17, Function f 16/16/16",
        "7:Low 8:unit 11:point 12:step 14:c 15:Run",
    )
    .await;
}

#[tokio::test]
async fn javascript() {
    let text = r#"import Imported from "a";
const Required = require("b").c, { Other } = require("d");
export const
  f = (x) => {
    const y = a.b.c(`Text ${MAX}`);
  };
const View = React.memo(forwardRef((props) => <Row><p>Text</p></Row>));
const all = list.map((x) => new thing(x));
class Point extends Base {
  static count = 0;
  size = 0;
  #onClick = () => {};
  move() {}
}
const { low } = { get: function () {}, "a-b": () => {} };
exports.run = () => {};
test("Text", async () => {
  for (const x of y) {}
});
for (let i = 0; ; ) {}
export { Point };
"#;
    for path in ["a.jsx", "a.tsx"] {
        check(
            path,
            text,
            "Function f 3/4/6, Function View 7/7/7, Value all 8/8/8, Function  8/8/8, Type Point 9/9/14, \
             Value count 10/10/10, Function #onClick 12/12/12, Function move 13/13/13, Value low 15/15/15, \
             Function get 15/15/15, Function a-b 15/15/15, Function run 16/16/16, Function  17/17/19",
            "5:c 5:MAX 7:React 7:memo 7:forwardRef 7:Row 8:map 8:thing 9:Base 17:test",
        )
        .await;
    }
}

#[tokio::test]
async fn typescript() {
    let text = r#"import type { Imported } from "a";
export interface Shape {
  area(): unit;
}
type Alias = Shape;
enum Side { Left, Right = 2 }
@Component()
export abstract class Point {
  @Input()
  // Between.
  move(
    by: Step,
  ): void {}
  abstract stop(): void;
}
namespace Space {
  export const MAX = <Limit>x;
}
declare function outside(): void;
export default function () {}
"#;
    check(
        "a.ts",
        text,
        "Type Shape 2/2/4, Function area 3/3/3, Type Alias 5/5/5, Type Side 6/6/6, Type Point 7/8/15, \
         Function move 9/13/13, Function stop 14/14/14, Value MAX 17/17/17, Function outside 19/19/19, \
         Function  20/20/20",
        "3:unit 5:Shape 7:Component 9:Input 12:Step 17:Limit",
    )
    .await;
}

#[tokio::test]
async fn java() {
    let text = r#"package a;
import b.Imported;
/** Not Used. */
@Entity
class Point extends Base {
    @Deprecated
    static final int max = 1;
    private int size;
    Point() {}
    @Override
    void move()
    {
        int LOCAL = a.b().c(new Step("Text"), LIMIT);
        run(x -> {}, this::stop);
    }
}
interface Shape { int SIDES = 1; void area(); }
record Pair(int a) {}
"#;
    check(
        "A.java",
        text,
        "Type Point 4/5/16, Value max 6/7/7, Function Point 9/9/9, Function move 10/12/15, Function  14/14/14, \
         Type Shape 17/17/17, Value SIDES 17/17/17, Function area 17/17/17, Type Pair 18/18/18",
        "4:Entity 5:Base 6:Deprecated 10:Override 13:b 13:c 13:Step 13:LIMIT 14:run 14:stop",
    )
    .await;
}

#[tokio::test]
async fn c() {
    let text = r#"#include <Imported.h>
#define MAX 1
#define twice(x) \
    ((x) * 2)
typedef struct point {
    const char *name;
} point;
enum side { LEFT };
static int count = MAX, (*hook)(void);
char *find(struct point *p,
           int new);
static int
move(point *p)
{
    int class = p->step(twice(1), "Text");
}
"#;
    for path in ["a.c", "a.h"] {
        check(
            path,
            text,
            "Value MAX 2/2/2, Function twice 3/3/4, Type point 5/5/7, Type side 8/8/8, Value LEFT 8/8/8, \
             Value count 9/9/9, Value hook 9/9/9, Function find 10/11/11, Function move 12/14/16",
            "9:MAX 10:point 13:point 15:step 15:twice",
        )
        .await;
    }
}

#[tokio::test]
async fn cpp() {
    let text = r#"using a::Imported;
namespace Space {
template <typename T>
class Point : Base {
    static constexpr int max = 1;
    int size;
    ~Point();
    bool operator==(int) const;
};
template <>
unit &Point::move() {
    auto f = [](int x) { return a::b<int>(x); };
    run(new Step, [] {});
}
using Alias = Point<int>;
}
class EXPORT Shape {
    void area();
};
"#;
    for path in ["a.cpp", "a.h"] {
        check(
            path,
            text,
            "Type Point 3/4/9, Value max 5/5/5, Function ~Point 7/7/7, Function operator== 8/8/8, \
             Function move 10/11/14, Function f 12/12/12, Function  13/13/13, Type Alias 15/15/15, \
             Type Shape 17/17/19, Function area 18/18/18",
            "3:T 4:Base 11:unit 11:Point 12:b 13:run 13:Step 15:Point 17:EXPORT",
        )
        .await;
    }
}

#[tokio::test]
async fn c_sharp() {
    let text = r#"using A.Imported;
namespace B.Space;
[Serializable]
class Point : Base
{
    const int max = 1;
    private int size;
    public Unit Size { get; set; }
    public Point() {}
    [Obsolete]
    void Move()
    {
        var y = a?.b<int>(new step("Text"));
        Action f = () => {};
        run(x => x);
    }
}
interface IShape { void Area(); }
record Pair(int First);
"#;
    check(
        "A.cs",
        text,
        "Type Point 3/5/17, Value max 6/6/6, Function Size 8/8/8, Function Point 9/9/9, Function Move 10/12/16, \
         Function f 14/14/14, Function  15/15/15, Type IShape 18/18/18, Function Area 18/18/18, Type Pair 19/19/19",
        "3:Serializable 4:Base 8:Unit 10:Obsolete 13:b 13:step 14:Action 15:run",
    )
    .await;
}

#[tokio::test]
async fn ruby() {
    let text = r#"require "imported"
module Shapes
  class A::Point < Base
    MAX = 1
    # Not Used.
    def self.move(by,
                  to)
      y = by.a.b("Text #{MAX}")
      y.each do |x|
        f = ->(z) { z }
      end
    end
    def size=(value)
    end
  end
end
"#;
    check(
        "a.rb",
        text,
        "Type Shapes 2/2/16, Type Point 3/3/15, Value MAX 4/4/4, Function move 6/7/12, Function  9/9/11, \
         Function f 10/10/10, Function size= 13/13/14",
        "3:A 3:Base 8:a 8:b 8:MAX 9:each",
    )
    .await;
}

#[tokio::test]
async fn php() {
    let text = r#"<?php
namespace A\Space;
use B\Imported;
const MAX = 1;
#[Entity]
class Point extends Base {
    const low = 0;
    private $size = 0;
    public function move(unit $by)
    {
        $y = $this->a->b(new \c\step("Text"), Other::make(MAX));
        run(fn($x) => $x);
    }
}
interface Shape { function area(); }
$double = function ($x) {};
"#;
    check(
        "a.php",
        text,
        "Value MAX 4/4/4, Type Point 5/6/14, Value low 7/7/7, Function move 9/10/13, Function  12/12/12, \
         Type Shape 15/15/15, Function area 15/15/15, Function double 16/16/16",
        "5:Entity 6:Base 9:unit 11:b 11:step 11:Other 11:make 11:MAX 12:run",
    )
    .await;
}

#[tokio::test]
async fn a_language_goes_by_the_extension() {
    let language = |path: &str| TreeSitter::new().language(&RepoPath::new(path).unwrap());
    for (name, paths) in [
        (Some("javascript"), "a.js a.mjs a.cjs a.jsx a.d.ts a.mts a.cts A.TSX"),
        (Some("c"), "a.c a.h a.cc a.cpp a.cxx a.hpp a.hh"),
        (Some("python"), "a.py a.pyi"),
        (Some("ruby"), "a.rb a.rake lib/Rakefile"),
        (None, "a.txt rs a.rs/b a."),
    ] {
        paths.split(' ').for_each(|path| assert_eq!(language(path), name, "{path}"));
    }
    assert_eq!(read("a.txt", "fn a() {}").await, None);
}

#[tokio::test]
async fn odd_files_give_what_can_be_read() {
    check("A.PY", "\u{feff}def a():\r\n    b()\r\n", "Function a 1/1/2", "2:b").await;
    check("a.c", "#define A 1\r\nint b;\r\n", "Value A 1/1/1, Value b 2/2/2", "").await;
    check("a.rs", b"// \xff\xfe\nfn a() { b(\"\xc3\") }", "Function a 2/2/2", "2:b").await;
    check(
        "a.rs",
        "fn a() { let = ; }\n@@\nfn b() { c() }",
        "Function a 1/1/1, Function b 3/3/3",
        "3:c",
    )
    .await;
    for extension in EXTENSIONS {
        check(&format!("a.{extension}"), "", "", "").await;
    }
}

"""The types that real compilers' loads and stores get. Each function's answers were written from its source."""

import shutil
import subprocess

import pytest
from annotated_program import AnnotatedProgram

PRELUDE = """\
#define F __attribute__((noinline, used))
struct link { struct link *next, *previous; };
struct point { int x, y; };
struct wide { int tag; struct point corner; short counts[6]; struct link link; struct point* origin; };
struct value { union { struct point* point; struct wide* wide; } as; int kind; };
struct text { int length; char bytes[]; };
struct stack { struct point* top; };
typedef struct { unsigned low : 4, high : 4; } Nibbles;
struct two { int head[8], tail[8]; };
struct record { int key, v[6]; };
struct one { int x, y; char flag[1]; };
struct mixed { short id; unsigned flag : 3; };
struct hidden;
struct wide shapes[8];
int total;
void use(void*);
struct wide* find(int);
void fail(void) __attribute__((noreturn));
"""
ELSEWHERE = """\
struct hidden { int first, second; };
struct wide;
void use(void* p) {}
struct wide* find(int n) { return 0; }
void fail(void) { for (;;) continue; }
int second_of(struct hidden* h) { return h->second; }
int main(void) {}
"""
# A function, and all that it touches outside its frame: "type.member", or the reason for having no type.
CASES = {
    "chain": ("int chain(struct wide* w) { return w->origin->y; }", {"struct wide.origin", "struct point.y"}),
    "indexed": ("int indexed(struct wide* w, int i) { return w->counts[i]; }", {"struct wide.counts[]"}),
    "before": ("int before(struct wide* w, long i) { return w->counts[i - 1]; }", {"struct wide.counts[]"}),
    "element": ("int element(struct wide* w, long i) { return w[i].corner.y; }", {"struct wide.corner.y"}),
    "flexible": ("int flexible(struct text* t, int i) { return t->bytes[i + 40]; }", {"struct text.bytes[]"}),
    "global_array": (
        "int global_array(long i) { return shapes[i].corner.x + total; }",
        {"struct wide.corner.x", "int."},
    ),
    "returned": ("int returned(void) { return find(1)->corner.y + 1; }", {"struct wide.corner.y"}),
    "kept": (
        "int kept(struct wide* w) { struct point* p = w->origin; use(0); return p->x; }",
        {"struct wide.origin", "struct point.x"},
    ),
    "walked": (
        "int walked(struct link* l) { int n = 0; while (l) { l = l->next; n++; use(0); } return n; }",
        {"struct link.next"},
    ),
    "summed": (
        "int summed(struct point* p, int n) { int s = 0; while (n--) { s += p++->y; use(0); } return s; }",
        {"struct point.y"},
    ),
    "popped": ("int popped(struct stack* s) { return (--s->top)->y; }", {"struct stack.top", "struct point.y"}),
    "bits": ("int bits(Nibbles* n) { return n->high; }", {"Nibbles.{low|high}"}),
    "declared": ("int declared(struct hidden* h) { return ((int*)h)[1]; }", {"struct hidden.second"}),
    "checked": ("int checked(struct point* p) { if (!p) fail(); return p->y; }", {"struct point.y"}),
    "switched": (
        "int switched(struct wide* w, int k) { switch (k) { case 0: use(0); return w->origin->x; case 1: return w->tag;"
        " case 2: return w->corner.x; case 3: return w->corner.y; case 4: return w->counts[1];"
        " case 5: return w->link.next != 0; } return 0; }",
        {"struct point.x", *(f"struct wide.{m}" for m in "origin tag corner.x corner.y counts[] link.next".split())},
    ),
    "second": (
        "int second(struct two* t, int n) { int s = 0; for (int i = 0; i < n; ++i) s += t->tail[i]; return s; }",
        {"struct two.tail[]"},
    ),
    "rows": (
        "int rows(struct one* p, int n) { int s = 0; for (int i = 0; i < n; ++i) s += p[i].y; return s; }",
        {"struct one.y"},
    ),
    # No answer is better than one that only looks right.
    "container": (
        "int container(struct link* l) { return ((struct wide*)((char*)l - 24))->tag; }",
        {"misfit"},
    ),
    "packet": (
        "int packet(struct point* p) { return *(int*)((char*)p + p->y); }",
        {"struct point.y", "ambiguous_index"},
    ),
    "cast": ("int cast(void* p) { return ((struct point*)p)->y; }", {"untyped_pointer"}),
    "either": ("int either(struct value* v) { return v->as.point->y; }", {"struct value.as", "ambiguous_union"}),
}
BUILDS = [
    ("arm", "-mthumb"),
    ("arm", "-marm", "-fno-pie", "-no-pie"),
    ("arm", "-O0"),
    ("aarch64", "-gdwarf-4"),
    ("powerpc",),
    ("powerpc", "-fno-pie", "-no-pie", "-gdwarf-2"),
    ("x86_64", "-fstack-protector-all"),
]


def answers(program, function, frame=False):
    parts = program.json("annotate", function)["functions"]
    accesses = [each["access"] for part in parts for each in part["instructions"] if each["access"]]
    return {
        f"{each['type']}.{each['member']}" if each["type"] else each["reason"]
        for each in accesses
        if frame or (each["storage"] != "stack" and each["reason"] not in ("saved_register", "literal", "stack_guard"))
    }


@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
def test_each_access_gets_its_member_or_the_reason_for_none(tmp_path, build):
    source = PRELUDE + "".join(f"F {text}\n" for text, _ in CASES.values())
    program = AnnotatedProgram(tmp_path, *build, "-fno-unroll-loops", sources={"a.c": source, "b.c": ELSEWHERE}).sample(
        []
    )
    assert {name: answers(program, name) for name in CASES} == {name: wanted for name, (_, wanted) in CASES.items()}


@pytest.mark.parametrize("arch", ["arm", "aarch64", "powerpc", "x86_64"])
def test_a_spilled_pointer_keeps_its_type(tmp_path, arch):
    registers = {
        "arm": [f"r{n}" for n in (*range(13), 14)],
        "aarch64": [f"x{n}" for n in (*range(29), 30)],
        "powerpc": [f"r{n}" for n in (0, *range(3, 13), *range(14, 32))],
        "x86_64": ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", *(f"r{n}" for n in range(8, 16))],
    }[arch]
    clobbers = ", ".join(f'"{name}"' for name in registers)
    body = f'return w->origin[({{ __asm__ volatile("" ::: {clobbers}); 0; }})].y;'
    source = f"{PRELUDE}F int spilled(struct wide* w) {{ {body} }}"
    program = AnnotatedProgram(tmp_path, arch, "-fno-pie", "-no-pie", sources={"a.c": source, "b.c": ELSEWHERE}).sample(
        []
    )
    found = answers(program, "spilled", frame=True) - {"saved_register"}
    assert found - {"struct wide *.", "struct point *."} == {"struct wide.origin", "struct point.y"} and len(found) == 3


@pytest.mark.parametrize("arch", ["arm", "aarch64", "powerpc", "x86_64"])
def test_what_the_code_leaves_open_is_not_guessed(tmp_path, arch):
    cases = {
        "int last(struct two* t, long i) { return t->tail[i - 1]; }": {"struct two.tail[]"},
        "int digit(struct two* t, long c) { return t->tail[c - 5]; }": {"struct two.tail[]"},
        "int key(struct record* p, long i) { return p[i].key; }": {"struct record.key"},
        "int flag(struct mixed* m) { return m->flag; }": {"struct mixed.flag", "struct mixed.{id|flag}"},
        "int local(long n) { int a[16]; short b[16]; use(a); use(b); return a[n - 1]; }": {"int."},
        "int scoped(int k) { if (k) { struct point p; use(&p); return p.y; } use(&(long[]){8}); return 0; }": {
            "struct point.y",
            "stack_temporary",
        },
    }
    source = PRELUDE + "".join(f"F {text}\n" for text in cases)
    program = AnnotatedProgram(tmp_path, arch, sources={"a.c": source, "b.c": ELSEWHERE}).sample([])
    for text, right in cases.items():
        found = answers(program, text[4 : text.index("(")], frame=True) - {"saved_register", "long int."}
        assert found and found <= right | {"ambiguous_index"}, text


def test_the_stack_protector_is_housekeeping(tmp_path):
    for arch in ("arm", "aarch64", "powerpc", "x86_64"):
        source = PRELUDE + "F int guarded(void) { struct point p; use(&p); return p.y; }"
        program = AnnotatedProgram(
            tmp_path, arch, "-fstack-protector-all", sources={"a.c": source, "b.c": ELSEWHERE}
        ).sample([])
        found = answers(program, "guarded", frame=True) - {"saved_register", "literal"}
        assert found == {"stack_guard", "struct point.y"}, arch


@pytest.mark.parametrize(
    "arch, code, last",
    [
        ("aarch64", "ldr x9, [x0, #40]; ldr w10, [x9, #4]", "struct point.y"),
        ("aarch64", "ldr x9, [x0, #40]; .inst 0xffffffff; ldr w10, [x9, #4]", "untracked"),
        ("aarch64", "ldr x9, [x0, #40]; bl use; ldr w10, [x9, #4]", "untracked"),
        ("aarch64", "ldr x19, [x0, #40]; bl use; ldr w10, [x19, #4]", "struct point.y"),
        # Two paths: to two types, to two members, to two elements, and to null.
        ("aarch64", "mov x9, x0; cbz w1, 1f; ldr x9, [x0, #40]; 1: ldr w10, [x9]", "paths_disagree"),
        ("aarch64", "mov x9, x0; cbz w1, 1f; add x9, x0, #4; 1: ldr w10, [x9]", "paths_disagree"),
        ("aarch64", "add x9, x0, #12; cbz w1, 1f; add x9, x0, #16; 1: ldrh w10, [x9]", "struct wide.counts[]"),
        ("aarch64", "mov x9, #0; cbz w1, 1f; ldr x9, [x0, #40]; 1: ldr w10, [x9]", "struct point.x"),
        ("aarch64", "mov x9, x0; 1: ldr w10, [x9]; add x9, x0, #4; cbz w1, 1b; ldr w10, [x9]", "struct wide.corner.x"),
        # The distance between two objects leads from one to the other.
        ("aarch64", "ldr x9, [x0, #40]; sub x9, x9, x0; ldr w10, [x0, x9]", "untracked"),
        (
            "arm",
            "mov r3, r0; cmp r1, #0; ite eq; ldreq r3, [r0, #32]; ldrne r3, [r0, #32]; ldr r2, [r3]",
            "struct point.x",
        ),
        ("arm", "mov r3, r0; cmp r1, #0; it eq; ldreq r3, [r0, #32]; ldr r2, [r3]", "paths_disagree"),
        ("arm", "mov r3, r0; cmp r1, #0; itt eq; ldreq r3, [r0, #32]; bxeq lr; ldr r2, [r3]", "struct wide.tag"),
        ("powerpc", "lwz 9,32(3); slwi 4,4,3; add 9,4,9; lwz 10,4(9)", "struct point.y"),
        ("powerpc", "li 9,4; addco. 9,9,3; lwz 10,4(9)", "struct wide.corner.y"),
        ("powerpc", "lwz 9,32(3); add 9,3,9; lwz 10,4(9)", "untracked"),
        ("powerpc", "mr 0,3; addic 9,0,4; lwz 10,4(9)", "struct wide.corner.y"),
        ("powerpc", "mr 0,3; addi 9,0,4; lwz 10,4(9)", "untracked"),
        ("powerpc", "addis 9,3,1; addis 9,9,-1; lwzu 10,4(9); lwz 10,4(9)", "struct wide.corner.y"),
        ("powerpc", "mr 9,3; adde 9,9,4; lwz 10,0(9)", "untracked"),
    ],
)
def test_the_last_load_of_a_sequence(tmp_path, arch, code, last):
    source = f'{PRELUDE}F void run(struct wide* w, int n) {{ __asm__ volatile("{code}" :: "r"(w), "r"(n)); }}'
    program = AnnotatedProgram(tmp_path, arch, sources={"a.c": source, "b.c": ELSEWHERE}).sample([])
    *_, access = (each["access"] for each in program.annotated("run").values() if each["access"])
    assert (access["reason"] or f"{access['type']}.{access['member']}") == last


def test_cpp_classes_have_their_namespaces_and_bases(tmp_path):
    source = """namespace net { struct Base { int id; }; class Socket : public Base { public: int port; int sum(); }; }
    int net::Socket::sum() { return id / port; }
    int by_reference(const net::Socket& socket) { return socket.port; }
    int main() {}"""
    program = AnnotatedProgram(tmp_path, "x86_64", sources={"a.cpp": source}).sample([])
    assert answers(program, "net::Socket::sum") == {"class net::Socket.id", "class net::Socket.port"}
    assert answers(program, "by_reference") == {"class net::Socket.port"}


def test_clang_and_dwarf_shared_by_dwz(tmp_path):
    if not shutil.which("clang") or not shutil.which("dwz"):
        pytest.skip("clang or dwz is absent")
    source = (
        PRELUDE + "F int local(void) { struct point p; use(&p); return p.y + shapes[2].tag; }\nF " + CASES["chain"][0]
    )
    program = AnnotatedProgram(
        tmp_path,
        "x86_64",
        sources={"a.c": source, "b.c": PRELUDE.replace("struct wide shapes[8];\nint total;", "") + ELSEWHERE},
    )
    subprocess.run(["dwz", program.path], check=True)
    expected = {"struct point.y", "struct wide.tag"}
    assert answers(program.sample([]), "local", frame=True) - {"saved_register"} == expected
    build_id = f"-Wl,--build-id=0x{program.map.build_id}"
    subprocess.run(["clang", "-O2", "-g", build_id, "a.c", "b.c", "-o", program.path], cwd=tmp_path, check=True)
    # Clang makes and frees the frame by pushing and popping over the struct.
    assert answers(program, "local", frame=True) - {"stack_temporary", "struct point."} == expected
    assert answers(program, "chain") == CASES["chain"][1]

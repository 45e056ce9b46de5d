// The interpreter, with the real matplotlib and pandas.
import assert from 'node:assert/strict'
import { after, test } from 'node:test'

import { audited, bellglass, connect, eventually, listed } from './mcp-client.mjs'

const s = await connect('--name', 'mcp-python', '--memory', '512m', process.argv[2])
after(() => s.client.close())

const fails = (code, pattern, timeout) => s.fails('run_python', { code, timeout }, pattern)

test('cells that come together share one interpreter', async () => {
  await Promise.all(['a', 'b', 'c'].map((name) => s.py(`${name} = "${name}"`)))
  assert.equal(await s.py('a + b + c'), "'abc'\n")
})

test('the variables outlast a suspend', async () => {
  bellglass('suspend', 'mcp-python')
  assert.equal(listed('mcp-python').state, 'suspended')
  assert.equal(await s.py('a'), "'a'\n")
})

test('output comes from Python and from its children, before the value', async () => {
  assert.equal(await s.py('import os, sys\nprint("é")\nos.system("echo child")\nprint("part", end="")\n6 * 7'), 'é\nchild\npart\n42\n')
  assert.equal(await s.py('print(_, file=sys.stderr)\n"hidden";  # quietly'), '42\n')
  assert.equal(await s.py('%matplotlib inline\nfor _ in "12":\n    !echo shell\n"""\n!text"""'), "shell\nshell\n'\\n!text'\n")
  assert.equal(await s.py('import asyncio\nawait asyncio.sleep(0, "awaited")'), "'awaited'\n")
  assert.equal(await s.py(`len("${'é'.repeat(200_000)}")`), '200000\n')
})

test('an error has its traceback, and loses nothing', async () => {
  await s.py('def divide(n):\n    return 1 / n')
  const text = await fails('x = 5\ndivide(0)', /"<cell \d+>", line 2[^]*return 1 \/ n[^]*ZeroDivisionError: division by zero\n$/)
  assert.doesNotMatch(text, /bellglass/)
  await fails('x = 6\n1 +', /SyntaxError/)
  await fails('sys.exit(2)', /SystemExit: 2/)
  await fails('input()', /EOFError/)
  assert.equal(await s.py('x'), '5\n')
})

test('figures come as PNG, each once', async () => {
  const figures = async (code) => {
    const result = await s.call('run_python', { code, timeout: 110 })
    assert.ok(!result.isError, result.text)
    return result.content.slice(1).map((part) => {
      const png = Buffer.from(part.data, 'base64')
      assert.equal(`${part.mimeType} ${png.toString('latin1', 1, 4)}`, 'image/png PNG')
      return png.readUInt32BE(16) > png.readUInt32BE(20) ? 'wide' : 'tall'
    })
  }
  const twoPlots = 'import matplotlib.pyplot as plt\nplt.plot([1, 4, 9])\nplt.show()\nplt.figure(figsize=(2, 4))\nplt.bar([1], [2])'
  assert.deepEqual(await figures(twoPlots), ['wide', 'tall'])
  assert.deepEqual(await figures('figure, axes = plt.subplots()\nfigure'), ['wide'])
  await fails('plt.title(r"$\\unknown$")', /ValueError/)
  assert.deepEqual(await figures('x'), [])
})

test('a table comes as text, and a value that has none in a richer form', async () => {
  const table = 'import pandas\ntable = pandas.DataFrame({"city": ["Oslo"], "rain": [763]})\ntable'
  assert.equal(await s.ok('run_python', { code: table, timeout: 110 }), '   city  rain\n0  Oslo   763\n')
  assert.match(await s.py('class Page:\n    def _repr_html_(self): return table._repr_html_()\ndisplay(Page())'), /<td>Oslo<\/td>/)
})

test('a package that is installed later can be imported', async () => {
  await s.sh('site=$(python3 -m site --user-site); mkdir -p $site; echo "n = 7" >$site/late.py')
  assert.equal(await s.py('import late\nlate.n'), '7\n')
})

test('all that comes out is bounded', async () => {
  const text = await fails('print("first")\nprint("x" * 5_000_000)\nprint("last")\nraise ValueError("end")', /^first\nx+\n\[bellglass: 4967244 bytes left out\]\nx+\nlast\n[^]*ValueError: end/)
  assert.ok(text.length < 34_000)
  assert.ok((await s.py('for _ in range(400): display("y" * 100_000)')).length < 66_000)
})

test('a timeout and a cancellation interrupt the cell, and keep the variables and the children', async () => {
  await s.py('import subprocess\nserver = subprocess.Popen(["sleep", "600"])')
  await fails('print("begun")\nwhile True: pass', /^begun\n[^]*KeyboardInterrupt\n.*variables are kept/, 0.5)
  const abort = new AbortController()
  const call = s.call('run_python', { code: 'open("/tmp/begun", "w").close()\nimport time\ntime.sleep(600)' }, { signal: abort.signal })
  await eventually(() => s.sh('ls /tmp/begun'))
  await fails('x = "late"', /while Python was busy/, 0.1)
  abort.abort()
  await assert.rejects(call)
  assert.equal(await s.py('x, server.poll()'), '(5, None)\n')
})

test('the code of a cell is in the audit log', async () => {
  const result = await s.call('run_python', { code: 'audited = True' })
  await eventually(() => assert.match(audited(result), /audited = True/))
})

test('a cell is told of the syscalls that were denied while it ran', async () => {
  assert.match(await s.py('import ctypes\nctypes.CDLL(None).unshare(0x10000000)'), /^-1\n.*denied these system calls.*: unshare/)
  assert.equal(await s.py('1'), '1\n')
})

test('a crash is said, and the next cell runs', async () => {
  await fails('import ctypes\nprint("before")\nctypes.string_at(0)', /before\n[^]*died of SIGSEGV\. Its variables are gone/)
  await fails('x', /NameError[^[]*$/)
  await fails('hog = [b"x" * 10_000_000 + b"%d" % n for n in range(1000)]', /want of memory/)
  await fails('import itertools\nsum(itertools.count())', /did not stop at an interrupt/, 0.1)
  await s.py('x = 1')
  await s.sh('pkill -9 python3; while pgrep python3 >/dev/null; do :; done')
  assert.match(await s.py('"x" in dir()'), /^False\n.*without the earlier variables/)
})

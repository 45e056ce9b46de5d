// runCode and its contexts, through E2B's code interpreter SDK.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Sandbox, TimeoutError } from '@e2b/code-interpreter'

const sandbox = await Sandbox.create({ envs: { OUTER: 'a' } })
const value = async (code, options) => (await sandbox.runCode(code, options)).text

test('a cell has output, a value and a count, and leaves its state', async () => {
  const streamed = []
  const run = await sandbox.runCode('import os, sys\nx = 6\nprint("out")\nprint("err", file=sys.stderr)\nx * 7', { onStdout: (m) => streamed.push(m.line) })
  assert.deepEqual([run.text, run.logs.stdout.join(''), run.logs.stderr.join(''), streamed.join(''), run.executionCount], ['42', 'out\n', 'err\n', 'out\n', 1])
  assert.equal(await value('x + 1', { language: 'python' }), '7')
  assert.equal(await value('os.getcwd()'), '/home/user')
})

test("a cell's variables add to the sandbox's, for that cell", async () => {
  const both = 'os.getenv("OUTER") + os.getenv("INNER", "-")'
  assert.equal(await value(both, { envs: { INNER: 'b' } }), 'ab')
  assert.equal(await value(both), 'a-')
})

test('long text beyond ASCII arrives whole', async () => {
  const run = await sandbox.runCode('print("é€😀" * 50000)')
  assert.ok(run.logs.stdout.join('') === 'é€😀'.repeat(50000) + '\n')
})

test('an error has its name and traceback', async () => {
  const { error } = await sandbox.runCode('1 / 0')
  assert.deepEqual([error.name, error.value], ['ZeroDivisionError', 'division by zero'])
  assert.match(error.traceback, /1 \/ 0/)
})

test('a plot is a PNG, and a table is HTML', async () => {
  await sandbox.files.write('data.csv', 'x,y\n1,2\n3,4\n')
  const code = 'import pandas, matplotlib.pyplot as plt\ntable = pandas.read_csv("data.csv")\nplt.plot(table.x, table.y)\nplt.show()\ntable'
  const { results, error } = await sandbox.runCode(code, { timeoutMs: 300_000 })
  assert.equal(error, undefined)
  assert.equal(Buffer.from(results[0].png, 'base64').toString('latin1', 1, 4), 'PNG')
  assert.match(results[1].html, /<table/)
  assert.deepEqual(results.map((result) => result.isMainResult), [false, true])
})

test('the state outlasts a timeout and a pause', async () => {
  await assert.rejects(sandbox.runCode('import time\ntime.sleep(600)', { timeoutMs: 1000 }), TimeoutError)
  assert.equal(await value('x'), '6')
  await sandbox.pause()
  await sandbox.connect()
  assert.equal(await value('x'), '6')
})

test('each context has a state and a folder of its own', async () => {
  const context = await sandbox.createCodeContext({ cwd: '/tmp' })
  assert.equal(await value('import os\ny = 1\n"x" in dir(), os.getcwd()', { context }), "(False, '/tmp')")
  assert.deepEqual((await sandbox.listCodeContexts()).map((each) => each.cwd).sort(), ['/home/user', '/tmp'])
  await sandbox.restartCodeContext(context)
  assert.equal(await value('"y" in dir()', { context }), 'False')
  await sandbox.removeCodeContext(context)
  await assert.rejects(sandbox.runCode('1', { context }), /there is no context/)
  await assert.rejects(sandbox.runCode('1', { language: 'r' }), /Python alone/)
})

test('the end of the interpreter, or of the sandbox, is no success', async () => {
  assert.equal((await sandbox.runCode('os._exit(1)')).error.name, 'ContextRestarting')
  let killed
  await assert.rejects(sandbox.runCode('import time\nprint(1)\ntime.sleep(600)', { onStdout: () => void (killed ??= sandbox.kill()) }), /sandbox was killed/)
  await killed
})

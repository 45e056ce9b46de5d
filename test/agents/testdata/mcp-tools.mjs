// Commands and files, in an image that has neither bash nor Python.
import assert from 'node:assert/strict'
import fs from 'node:fs'
import { after, test } from 'node:test'

import { audited, connect, eventually, newWorkspace } from './mcp-client.mjs'

const workspace = newWorkspace({})
const s = await connect('--workspace', workspace, '--env', 'GIVEN=flag', '--allow', 'allowed.test', '--tmpfs', '/small:size=1m', process.argv[2])
after(async () => {
  await s.client.close()
  assert.deepEqual(s.errors, [], 'only the protocol is printed, and no cancelled call is answered')
})

test('no argument of a tool shapes the sandbox', async () => {
  const { tools } = await s.client.listTools()
  assert.deepEqual(Object.fromEntries(tools.map((tool) => [tool.name, Object.keys(tool.inputSchema.properties ?? {}).sort().join(' ')])), {
    edit_file: 'new_string old_string path replace_all',
    job: 'job kill wait',
    list_files: 'depth path',
    read_file: 'limit offset path',
    reset: '',
    run_command: 'background command timeout',
    run_python: 'code timeout',
    write_file: 'content path',
  })
  await s.fails('run_command', { command: 'true', image: 'other' }, /image/)
  await s.fails('run_command', {}, /command/)
  await s.fails('run_command', { command: 'true', timeout: 120_000 }, /give seconds/)
  assert.match(s.client.getInstructions(), /allowed\.test/)
})

test('a command keeps its folder and variables', async () => {
  assert.equal(await s.sh('cd /tmp; export KEPT=yes'), '[bellglass: no output]')
  assert.equal(await s.sh('echo $PWD $KEPT $GIVEN; cd /workspace'), '/tmp yes flag\n')
  await s.fails('run_command', { command: 'echo oops >&2; exit 3' }, /^oops\n\[bellglass: exit status 3\]$/)
})

test('output is bounded, and keeps both ends', async () => {
  const text = await s.sh('seq 200000')
  assert.match(text, /^1\n2\n[^]*\[bellglass: \d+ bytes left out\][^]*\n200000\n$/)
  assert.ok(text.length < 33_000)
})

test('a timeout and a cancellation end what the command started', async () => {
  await s.fails('run_command', { command: 'sleep 601 & sleep 602', timeout: 0.5 }, /timed out.*124/)
  const abort = new AbortController()
  const call = s.call('run_command', { command: 'sleep 603' }, { signal: abort.signal })
  await eventually(async () => assert.match(await s.sh('ps'), /sleep 603/))
  abort.abort()
  await assert.rejects(call)
  await eventually(async () => assert.doesNotMatch(await s.sh('ps'), /sleep 60/))
})

test('a job can be read, awaited and killed', async () => {
  const start = async (command) => Number((await s.ok('run_command', { command, background: true })).match(/job (\d+)/)[1])
  assert.equal(await s.ok('job', { job: await start('echo done; exit 4'), wait: 60 }), 'done\n[bellglass: the job ended with status 4]')
  const job = await start('sleep 604')
  assert.match(await s.ok('job', { job, wait: 0.1 }), /is running/)
  assert.match(await s.ok('job', { job, kill: true }), /status 137/)
  await s.fails('job', { job: 99 }, /no such job/)
})

test('the model is told what was denied or blocked', async () => {
  await s.fails('run_command', { command: 'unshare -U true' }, /denied these system calls: unshare/)
  await s.fails('run_command', { command: 'wget http://blocked.test/' }, /were blocked: blocked\.test/)
  await s.fails('write_file', { path: '/etc/motd', content: 'x' }, /permission denied.*only scratch/)
  await s.fails('run_python', { code: '1' }, /has no python3/)
})

test('each call has its trace in the audit log', async () => {
  const id = '4bf92f3577b34da6a3ce929d0e0e4736'
  const given = await s.call('run_command', { command: 'echo traced' }, { _meta: { traceparent: `00-${id}-00f067aa0ba902b7-01` } })
  assert.equal(given._meta['io.bellglass/trace'], id)
  const madeUp = await s.call('read_file', { path: '/tmp/marked' })
  await eventually(() => assert.match(audited(given), /echo traced/))
  await eventually(() => assert.match(audited(madeUp), /\/tmp\/marked/))
  assert.doesNotMatch(audited(madeUp), /echo traced/)
})

test('files are written, listed and read', async () => {
  assert.equal(await s.ok('write_file', { path: 'a b/é.txt', content: 'one\ntwo\nthree' }), 'Wrote 13 bytes to /workspace/a b/é.txt.')
  assert.equal(fs.readFileSync(`${workspace}/a b/é.txt`, 'utf8'), 'one\ntwo\nthree')
  assert.equal(await s.ok('list_files'), '/workspace/a b/\n')
  assert.equal(await s.ok('list_files', { depth: 2 }), '/workspace/a b/\n/workspace/a b/é.txt\t13\n')
  assert.equal(await s.ok('read_file', { path: 'a b/é.txt', offset: 2, limit: 1 }), 'two\n[bellglass: there is more, from the offset 3]')
  await s.fails('read_file', { path: 'missing' }, /missing.*no such file/)
  await s.fails('read_file', { path: 'a b' }, /directory|folder/)
  await s.fails('read_file', { path: '/usr/bin/guest' }, /binary file/)

  const dot = 'R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7'
  fs.writeFileSync(`${workspace}/dot`, dot, 'base64')
  assert.deepEqual((await s.call('read_file', { path: 'dot' })).content[1], { type: 'image', mimeType: 'image/gif', data: dot })
})

test('edits that come together all land, through a link too', async () => {
  fs.writeFileSync(`${workspace}/script`, 'a\r\nb\r\nc\r\n', { mode: 0o750 })
  fs.chownSync(`${workspace}/script`, 1000, 1000)
  fs.symlinkSync('script', `${workspace}/link`)
  await Promise.all([...'abc'].map((old) => s.ok('edit_file', { path: 'link', old_string: `${old}\n`, new_string: `${old.toUpperCase()}\n` })))
  await s.fails('edit_file', { path: 'script', old_string: '\n', new_string: '' }, /occurs 3 times/)
  assert.equal(fs.readFileSync(`${workspace}/script`, 'utf8'), 'A\r\nB\r\nC\r\n')
  assert.equal(fs.statSync(`${workspace}/script`).mode & 0o777, 0o750)
})

test('a write that finds no room leaves the file as it was', async () => {
  await s.ok('write_file', { path: '/small/file', content: 'old\n' })
  await s.fails('write_file', { path: '/small/file', content: 'x'.repeat(4 << 20) }, /no space left.*remove some files/)
  assert.equal(await s.sh('ls -A /small; cat /small/file'), 'file\nold\n')
})

test('a request that is too large is refused, and the next is served', async () => {
  await assert.rejects(s.call('write_file', { path: 'large', content: 'x'.repeat(16 << 20) }), /larger than 16 MiB/)
  assert.equal(await s.sh('echo alive'), 'alive\n')
})

test('a reset leaves only the workspace', async () => {
  await s.sh('export BEFORE=1; touch /tmp/before /workspace/stays')
  const reset = await s.call('reset')
  await eventually(() => assert.match(audited(reset), /"note","reset"/))
  assert.equal(await s.sh('echo "[$BEFORE]"; ls /tmp /workspace | grep -e before -e stays'), '[]\nstays\n')
})

// The control plane, through E2B's SDK.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { AuthenticationError, Sandbox, SandboxNotFoundError, Secret, Template, Volume } from 'e2b'
import { eventually, key, sh, url } from './e2b-common.mjs'

const minute = 60_000
const left = async (sandbox) => (await sandbox.getInfo()).endAt - Date.now()
const ids = (infos) => infos.map((info) => info.sandboxId)
const list = async (query) => ids(await Sandbox.list({ query }).nextItems())

const odd = { 'a b&c': 'd=e+%41 é' }
const first = await Sandbox.create({ metadata: { team: 'x', ...odd }, envs: { GREETING: 'hello' } })

test('a sandbox is as it was asked for', async () => {
  const info = await first.getInfo()
  assert.deepEqual([info.templateId, info.state, info.memoryMB, info.metadata], ['base', 'running', 512, { team: 'x', ...odd }])
  assert.equal(Math.round((info.endAt - info.startedAt) / 1000), 300)
  assert.equal(await sh(first, 'echo $GREETING $PWD $E2B_SANDBOX_ID'), `hello /home/user ${first.sandboxId}`)
  assert.equal(await first.isRunning(), true)
})

test('a timeout moves either way within the lifetime, and a connect only extends it', async () => {
  await first.setTimeout(600 * minute)
  const info = await first.getInfo()
  assert.equal(Math.round((info.endAt - info.startedAt) / minute), 60)
  await first.setTimeout(10 * minute)
  await Sandbox.connect(first.sandboxId, { timeoutMs: minute })
  assert.equal(Math.round((await left(first)) / (5 * minute)), 2)
  const again = await Sandbox.connect(first.sandboxId, { timeoutMs: 30 * minute })
  assert.equal(Math.round((await left(again)) / (5 * minute)), 6)
  assert.equal(await sh(again, 'echo $GREETING'), 'hello')
})

test('a list has filters and pages', async () => {
  const between = new Date()
  const second = await Sandbox.create('small', { metadata: { team: 'x' } })
  const third = await Sandbox.create()
  const [a, b, c] = ids([first, second, third])
  await third.pause()
  assert.deepEqual(await list({}), [c, b, a])
  assert.deepEqual(await list({ metadata: { team: 'x' } }), [b, a])
  assert.deepEqual(await list({ metadata: odd }), [a])
  assert.deepEqual(await list({ state: ['paused'] }), [c])
  assert.deepEqual(await list({ state: ['running', 'paused'], startedAfter: between }), [c, b])
  assert.deepEqual(await list({ template: 'small' }), [b])

  const pages = Sandbox.list({ limit: 2, order: 'asc' })
  assert.deepEqual(ids(await pages.nextItems()), [a, b])
  assert.equal(await second.kill(), true)
  assert.deepEqual(ids(await pages.nextItems()), [c])
  assert.equal(pages.hasNext, false)

  assert.equal(await third.kill(), true)
  assert.equal(await third.kill(), false)
  assert.equal(await third.isRunning(), false)
  await assert.rejects(third.getInfo(), SandboxNotFoundError)
  await assert.rejects(Sandbox.connect(c), SandboxNotFoundError)
  await assert.rejects(third.commands.run('true'), /not running/)
})

test('a pause keeps files and processes', async () => {
  await first.files.write('note', 'kept')
  const job = await first.commands.run('read line; echo got $line', { background: true, stdin: true })
  await job.disconnect()
  assert.equal(await first.pause(), true)
  assert.equal(await first.pause(), false)
  assert.equal(await first.isRunning(), false)
  await assert.rejects(first.files.read('note'), /paused/)
  await assert.rejects(first.setTimeout(minute), /paused/)
  assert.equal((await first.getInfo()).state, 'paused')

  await first.connect()
  assert.equal(await first.files.read('note'), 'kept')
  const attached = await first.commands.connect(job.pid)
  await first.commands.sendStdin(job.pid, 'it\n')
  assert.equal((await attached.wait()).stdout, 'got it\n')
})

test('either the pause or the resume can give up the processes', async () => {
  for (const [pause, resume] of [[{ keepMemory: false }, {}], [{}, { onResume: 'reboot' }]]) {
    await (await first.commands.run('sleep 3600', { background: true })).disconnect()
    await first.pause(pause)
    await first.connect(resume)
    assert.deepEqual(await first.commands.list(), [])
    assert.equal(await sh(first, 'cat note'), 'kept')
  }
})

test('at its timeout a sandbox ends, or pauses until traffic comes', async () => {
  const [ending, pausing] = await Promise.all([Sandbox.create(), Sandbox.create({ lifecycle: { onTimeout: 'pause', autoResume: true } })])
  await pausing.files.write('note', 'kept')
  await Promise.all([ending.setTimeout(1000), pausing.setTimeout(1000)])
  await eventually(() => assert.rejects(ending.getInfo(), SandboxNotFoundError))
  await eventually(async () => assert.equal((await pausing.getInfo()).state, 'paused'))
  assert.equal(await pausing.files.read('note'), 'kept')
  const info = await pausing.getInfo()
  assert.deepEqual([info.state, info.lifecycle], ['running', { onTimeout: 'pause', autoResume: true }])
  await pausing.kill()
})

test('a signed URL opens one file, one way, for a time', async () => {
  const form = new FormData()
  form.set('file', new Blob(['<script>1</script>']), 'page.html')
  assert.equal((await fetch(await first.uploadUrl('page.html'), { method: 'POST', body: form })).status, 200)
  const link = await first.downloadUrl('page.html', { useSignatureExpiration: 600 })
  const page = await fetch(link)
  assert.equal(await page.text(), '<script>1</script>')
  assert.match(page.headers.get('content-security-policy'), /sandbox/)
  assert.equal((await fetch(link.replace('page.html', 'note'))).status, 401)
  assert.equal((await fetch(link, { method: 'POST', body: form })).status, 401)
  assert.equal((await fetch(await first.downloadUrl('page.html', { useSignatureExpiration: -5 }))).status, 401)
})

test('the metrics need the key', async () => {
  assert.match(await (await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${key}` } })).text(), /^bellglass_sandboxes [1-9]/m)
  assert.equal((await fetch(`${url}/metrics`)).status, 401)
})

test('each refusal says why', async () => {
  await assert.rejects(Sandbox.create({ apiKey: 'e2b_0123' }), AuthenticationError)
  await assert.rejects(Sandbox.create('python:3'), /no template "python:3": use one of base, code-interpreter-v1, small/)
  await assert.rejects(Sandbox.create({ volumeMounts: { '/data': 'mine' } }), /may mount nothing/)
  await assert.rejects(Sandbox.create({ envs: { 'A=B': 'c' } }), /"A=B" is not valid/)
  await assert.rejects(Sandbox.create({ metadata: { big: 'x'.repeat(300_000) } }), /larger than 256KiB/)
  for (const call of [
    () => Sandbox.create({ mcp: { duckduckgo: {} } }),
    () => Sandbox.create({ iam: { tokens: { a: { audience: 'b', tokenType: 'JWT-SVID' } } } }),
    () => Sandbox.create({ network: { egressProxy: { address: 'proxy.test:1080' } } }),
    () => Sandbox.create({ network: { httpsPorts: [443] } }),
    () => Sandbox.create({ network: { denyOut: ['192.0.2.1'] } }),
    () => Sandbox.create({ network: { rules: { 'one.test': [{ transform: { headers: { a: 'b' } } }] } } }),
    () => Secret.list().nextItems(),
    () => first.listSnapshots().nextItems(),
    () => Sandbox.deleteSnapshot('any'),
    () => first.fork(),
    () => first.createSnapshot(),
    () => first.getMetrics(),
    () => Template.exists('small'),
    () => Volume.list(),
  ]) {
    await assert.rejects(call(), /bellglass does not serve .*hint/, String(call))
  }
  assert.deepEqual(await list({}), [first.sandboxId])
})

test("the Python SDK's paths and fields work too", async () => {
  const call = async (path, body) => {
    const answer = await fetch(url + path, { method: body ? 'POST' : 'GET', headers: { 'X-API-KEY': key }, body: JSON.stringify(body) })
    return [answer.status, await answer.json()]
  }
  const [created, made] = await call('/sandboxes', { templateID: 'base', timeout: 300, secure: true, allow_internet_access: true, metadata: {}, envVars: {} })
  const [connected] = await call(`/sandboxes/${made.sandboxID}/connect`, { timeout: 300 })
  const [, info] = await call(`/sandboxes/${made.sandboxID}`)
  assert.deepEqual([created, connected], [201, 200])
  for (const field of ['templateID', 'clientID', 'envdVersion', 'startedAt', 'endAt', 'cpuCount', 'memoryMB', 'diskSizeMB', 'state']) {
    assert.ok(field in info, field)
  }
})

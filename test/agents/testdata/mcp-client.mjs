// What the tests of 'bellglass mcp' share.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { tmpdir } from 'node:os'

import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'

// Long enough for a sandbox's start on a busy machine.
const patience = { timeout: 120_000 }

export async function connect(...args) {
  const transport = new StdioClientTransport({ command: 'bellglass', args: ['mcp', ...args], env: process.env, stderr: 'pipe' })
  const client = new Client({ name: 'test', version: '1' })
  const session = { client, transport, log: '', errors: [] }
  transport.stderr.on('data', (more) => (session.log += more))
  client.onerror = (error) => session.errors.push(error)
  await client.connect(transport, patience)

  // call adds to a result the text of all its parts.
  session.call = async (name, args = {}, { _meta, ...options } = {}) => {
    const result = await client.callTool({ name, arguments: args, _meta }, undefined, { ...patience, ...options })
    return { ...result, text: result.content.map((part) => part.text ?? '').join('') }
  }
  session.ok = async (name, args) => {
    const result = await session.call(name, args)
    assert.ok(!result.isError, result.text)
    return result.text
  }
  session.fails = async (name, args, pattern) => {
    const result = await session.call(name, args)
    assert.ok(result.isError, result.text)
    assert.match(result.text, pattern)
    return result.text
  }
  session.sh = (command) => session.ok('run_command', { command })
  session.py = (code) => session.ok('run_python', { code })
  return session
}

export async function eventually(check) {
  for (const deadline = Date.now() + 60_000; ; await new Promise((resolve) => setTimeout(resolve, 100))) {
    try {
      return await check()
    } catch (error) {
      if (Date.now() > deadline) throw error
    }
  }
}

export const bellglass = (...args) => execFileSync('bellglass', args, { encoding: 'utf8' })

export const listed = (name) => JSON.parse(bellglass('ps', '--json')).find((sandbox) => sandbox.id === name)

// audited returns the audit log's records of the call that gave a result.
export const audited = (result) => bellglass('audit', '--json', '--trace', result._meta['io.bellglass/trace'])

// newWorkspace returns a folder of an ordinary user's, with some files.
export function newWorkspace(files) {
  const folder = fs.mkdtempSync(`${tmpdir()}/mcp-`)
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(`${folder}/${name}`, content)
  execFileSync('chown', ['-R', '1000:1000', folder])
  return folder
}
